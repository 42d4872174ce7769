// Puts the browser on a terminal, with Ink.
import { Box, render, Text } from 'ink';
import { createElement, memo, useSyncExternalStore } from 'react';
import { Browser } from './browser.ts';
import { KeyReader } from './keys.ts';
import type { Screen } from './screen.ts';

/** On its own screen, the terminal also marks what is pasted. */
const [OWN_SCREEN, USUAL_SCREEN] = ['\x1b[?1049h\x1b[?2004h', '\x1b[?2004l\x1b[?1049l\x1b[?25h'];
const BLANK_SCREEN = '\x1b[2J\x1b[H';
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const Line = memo(({ text }: { text: string }) => createElement(Text, { wrap: 'truncate' }, text || ' '));

/** Resolves when the user quits. However it ends, the terminal is left as it was found. */
export async function showBrowser(firstScreen: (browser: Browser) => Screen): Promise<void> {
  const { stdin, stdout } = process;
  let [lines, notify, quit, fail] = [[] as readonly string[], () => {}, () => {}, (_: unknown) => {}];
  const ended = new Promise<void>((resolve, reject) => ([quit, fail] = [resolve, reject]));
  // The last row stays empty, for the line break that Ink ends with.
  const layOut = () => (lines = browser.render(stdout.columns || 80, (stdout.rows || 24) - 1));
  const redraw = () => {
    try {
      layOut();
      notify();
    } catch (error) {
      fail(error);
    }
  };
  const browser: Browser = new Browser(redraw, quit);
  browser.open(firstScreen(browser));
  layOut();

  const keys = new KeyReader();
  const onInput = (input: string) => {
    for (const [index, press] of [...keys.read(input)].entries()) {
      if (index > 0 && !browser.isTyping) layOut(); // a key acts on what the last one did
      browser.press(...press);
    }
    redraw();
  };
  const subscribe = (listener: () => void) => {
    notify = listener;
    return () => {};
  };
  const App = () => {
    const shown = useSyncExternalStore(subscribe, () => lines);
    return createElement(
      Box,
      { flexDirection: 'column' },
      shown.map((text, key) => createElement(Line, { key, text })),
    );
  };

  const restore = () => stdout.write(USUAL_SCREEN);
  stdout.write(OWN_SCREEN + BLANK_SCREEN);
  process.on('exit', restore);
  // Were its output ever as high as the screen, Ink would erase the terminal's history.
  const endless = new Proxy(stdout, {
    get: (target, name) => (name === 'rows' ? Number.MAX_SAFE_INTEGER : bound(target, name)),
  });
  const ink = render(createElement(App), {
    stdout: endless,
    exitOnCtrlC: false,
    patchConsole: false,
    maxFps: 60,
  });
  const onResize = () => {
    ink.clear();
    stdout.write(BLANK_SCREEN);
    redraw();
  };
  stdout.on('resize', onResize);
  stdin.setRawMode(true).setEncoding('utf8').on('data', onInput);
  for (const signal of SIGNALS) process.on(signal, quit);
  try {
    await Promise.race([ended, ink.waitUntilExit()]);
  } finally {
    notify = () => {};
    stdout.off('resize', onResize);
    stdin.off('data', onInput).pause();
    ink.unmount();
    process.off('exit', restore);
    restore();
    stdin.setRawMode(false);
    await browser.close();
    for (const signal of SIGNALS) process.off(signal, quit);
  }
}

function bound(target: object, name: PropertyKey): unknown {
  const member = Reflect.get(target, name);
  return typeof member === 'function' ? member.bind(target) : member;
}
