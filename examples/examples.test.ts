// Runs each example by the command in its header, through the built drey.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { drey } from '../cli/drey.fixture.ts';
import { scratch } from '../core/scratch.fixture.ts';

const HERE = import.meta.dirname;
const read = (name) => readFileSync(join(HERE, name), 'utf8');

// Users take turns in crowds of 5, 11 and 17. None is a multiple of 3, so each shop sees the whole crowd.
const hour = (start, crowd) => [
  `${start} toys: 20 views by ${crowd} visitors`,
  `${start} books: 40 views by ${crowd} visitors`,
];

// In any order: none is promised between keys, or between sinks.
const PRINTS = {
  'word-count': [
    ...['to', 'be', 'or', 'not', 'that', 'is', 'the', 'question'].map((word) => `${word}: 1`),
    'to: 2',
    'be: 2',
  ],
  'temperature-jumps': ['sensor-1 jumped from 23 °C to 38.5 °C', 'sensor-2 jumped from 65.5 °C to 41 °C'],
  'user-inactivity': [
    'u1 went quiet at 09:20, actions: 3',
    'u2 went quiet at 09:05, actions: 1',
    'u2 went quiet at 10:10, actions: 1',
    'u3 went quiet at 10:00, actions: 1',
  ],
  'device-heartbeats': [
    ...[1, 2, 3].map((n) => `device-${n} is online at 0 s`),
    'device-2 is offline at 50 s',
    'device-2 is online at 80 s',
    'device-3 needs a new battery: 18% left',
  ],
  'shop-dashboard': [
    ...hour('09:00', 5),
    ...hour('10:00', 11),
    ...hour('11:00', 17),
    'Too late to count: a view of toys at 09:30',
  ],
  'payment-risk': [
    'a1 paid 2 in US: score 25, hits so far: new country',
    'a1 paid 900 in US: score 85, hits so far: new country, large, rapid',
    'a2 paid 280 in ES: score 25, hits so far: new country',
  ],
  'rule-centre': [
    'Rule big-order: amount > 100',
    '  u1 orders for 150: big-order',
    'Rule big-order: amount > 500',
    '  u1 orders for 150: fine',
    'Rule big-spender: spent > 400',
    '  u1 orders for 150: big-spender',
    'Rule big-spender: deleted',
    '  u1 orders for 600: big-order',
  ],
  'hot-keys': [
    ...[1, 3, 6].map((id) => `Sale ${id}: p1, kettle (by broadcast)`),
    ...[4, 8].map((id) => `Sale ${id}: p2, toaster (by broadcast)`),
    'Sale 2: p3, egg timer (by look-up)',
    'Sale 5: p4, nutcracker (by look-up)',
    'Sale 7: p9, unknown (by look-up)',
  ],
  'savepoint-enrichment': [
    'Parcel is late: high (u1 has spent 650)',
    'Wrong size: normal (u2 has spent 35)',
    'Cannot log in: normal (u3 has spent 0)',
  ],
  'changing-topics': ['orders[0]: o1', 'orders[1]: o2', 'orders[2]: o3', 'refunds[0]: r1', 'refunds[1]: r2'],
};

const FILES = readdirSync(HERE).filter((file) => /^[\w-]+\.ts$/.test(file));

test.each(FILES)('%s is in the README, prints what it should, and leaves no files', (file) => {
  const [, command, flags] = new RegExp(`^// +(npx drey run examples/${file}(.*))$`, 'm').exec(read(file));
  expect(read('README.md')).toContain(`\`${command}\``);

  const at = scratch();
  const args = ['run', join(HERE, file), ...flags.split(' ').filter(Boolean)];
  const { status, stdout, stderr } = drey(args, { cwd: at(), timeout: 60_000 });
  expect(status, stderr).toBe(0);
  expect(stdout.trimEnd().split('\n').sort()).toEqual(PRINTS[file.replace('.ts', '')].toSorted());
  expect(readdirSync(at()).filter((name) => name !== '.drey')).toEqual([]);
});
