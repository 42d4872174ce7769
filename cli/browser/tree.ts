import { counted, formatBytes, formatCount } from '../../core/units.ts';
import { styled } from '../terminal.ts';
import { cut, displayWidth, padded } from '../text-width.ts';
import { Cursor } from './cursor.ts';
import type { Binding } from './screen.ts';
import { membersOf, preview, timeWithAge } from './values.ts';

/** A node has at most so many children. Beyond that they come in ranges, and those in ranges too. */
const FAN_OUT = 100;
const LINE_OF_TEXT = 60;
const LINE_OF_BYTES = 24;
const LONGEST_PREVIEW = 240;

export interface TreeNode {
  readonly label: string;
  /** Beside the label, and `folded` instead while its children are hidden. */
  readonly text?: string;
  readonly folded?: string;
  readonly isExpired?: boolean;
  isOpen?: boolean;
  /** Called once, when they are first shown. */
  readonly load?: () => TreeNode[];
  children?: TreeNode[];
}

/** `count` nodes, made only when they are seen. `unit` is how many things each stands for. */
export function ranged(
  count: number,
  nodesOf: (first: number, end: number) => TreeNode[],
  unit = 1,
  first = 0,
): TreeNode[] {
  if (count <= FAN_OUT) return nodesOf(first, first + count);
  let size = FAN_OUT;
  while (size * FAN_OUT < count) size *= FAN_OUT;
  return Array.from({ length: Math.ceil(count / size) }, (_, index) => {
    const [start, length] = [first + index * size, Math.min(size, count - index * size)];
    return {
      label: `${formatCount(start * unit)} to ${formatCount((start + length) * unit - 1)}`,
      load: () => ranged(length, nodesOf, unit, start),
    };
  });
}

export function valueNode(label: string, value: unknown, isOpen = false): TreeNode {
  if (value instanceof Date) return { label, text: timeWithAge(value) };
  const folded = preview(value, LONGEST_PREVIEW, true);
  if (typeof value === 'string' || value instanceof Uint8Array) {
    const [unit, size] =
      typeof value === 'string'
        ? [LINE_OF_TEXT, counted(value.length, 'character')]
        : [LINE_OF_BYTES, formatBytes(value.length)];
    if (value.length <= unit) return { label, text: folded };
    const lineAt = (line: number) => ({
      label: formatCount(line * unit),
      text: preview(value.slice(line * unit, (line + 1) * unit), LONGEST_PREVIEW, true),
    });
    const linesOf = (first: number, end: number) =>
      Array.from({ length: end - first }, (_, offset) => lineAt(first + offset));
    return {
      label,
      text: size,
      folded: `${size}  ${folded}`,
      load: () => ranged(Math.ceil(value.length / unit), linesOf, unit),
    };
  }
  const members = membersOf(value);
  if (!members?.count) return { label, text: folded };
  const size = Symbol.iterator in (value as object) ? counted(members.count, 'item') : '';
  const load = () => ranged(members.count, (first, end) => membersBetween(value, first, end));
  return { label, text: size, folded: `${size}${size && '  '}${folded}`, load, isOpen: isOpen && members.count <= 20 };
}

function membersBetween(value: unknown, first: number, end: number): TreeNode[] {
  if (Array.isArray(value))
    return value.slice(first, end).map((member, offset) => valueNode(String(first + offset), member));
  const nodes: TreeNode[] = [];
  let index = 0;
  for (const [name, member] of membersOf(value)!.entries()) {
    if (index >= first)
      nodes.push(valueNode(value instanceof Set ? String(index) : preview(name, LONGEST_PREVIEW), member));
    if (++index === end) break;
  }
  return nodes;
}

/** Nodes that fold. */
export class Tree {
  private lines: { node: TreeNode; depth: number }[] = [];
  private readonly cursor = new Cursor(() => this.lines.length);

  constructor(public roots: readonly TreeNode[]) {}

  bindings(): Binding[] {
    const { cursor, lines } = this;
    const { node, depth = 0 } = lines[cursor.at] ?? {};
    const set = (isOpen: boolean) => void (node?.load && (node.isOpen = isOpen));
    const toParent = () =>
      cursor.moveTo(lines.findLastIndex((line, index) => index <= cursor.at && line.depth === Math.max(0, depth - 1)));
    return [
      { keys: ['enter', 'space'], does: 'fold or unfold', hint: 'fold', run: () => set(!node?.isOpen) },
      { keys: ['right', 'l'], does: 'unfold', run: () => set(true) },
      { keys: ['left', 'h'], does: 'fold, or go to the parent', run: () => (node?.isOpen ? set(false) : toParent()) },
      ...cursor.bindings(),
    ];
  }

  render(width: number, height: number): string[] {
    const walk = (nodes: readonly TreeNode[], depth: number): Tree['lines'] =>
      nodes.flatMap((node) => [
        { node, depth },
        ...(node.isOpen && node.load ? walk((node.children ??= node.load()), depth + 1) : []),
      ]);
    this.lines = walk(this.roots, 0);
    return this.cursor.visible(height).map((index) => {
      const [{ node, depth }, isCurrent] = [this.lines[index]!, index === this.cursor.at];
      const lead = `${isCurrent ? '›' : ' '}${node.isExpired ? '×' : ' '}${'  '.repeat(Math.min(depth, width >> 2))}${node.load ? (node.isOpen ? '▾' : '▸') : ' '} `;
      const label = cut(node.label, Math.floor((width - lead.length) * 0.7));
      const text = cut(
        `  ${(node.isOpen ? node.text : (node.folded ?? node.text)) ?? ''}`,
        width - lead.length - displayWidth(label),
      ).trimEnd();
      if (isCurrent) return styled('inverse', padded(lead + label + text, width));
      return node.isExpired
        ? lead + styled(['dim', 'strikethrough'], label + text)
        : lead + styled(depth === 0 ? ['bold', 'cyan'] : 'cyan', label) + text;
    });
  }
}
