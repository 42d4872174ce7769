// Puts the browser on a terminal, with Ink.
import { Box, type Key, render, Text, useInput } from 'ink';
import { createElement, memo, useSyncExternalStore } from 'react';
import { onOneLine } from '../shell/history.ts';
import { Browser } from './browser.ts';
import type { Screen } from './screen.ts';

const [OWN_SCREEN, USUAL_SCREEN, BLANK_SCREEN] = ['\x1b[?1049h', '\x1b[?1049l\x1b[?25h', '\x1b[2J\x1b[H'];
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Ink calls the key that most terminals send for Backspace "delete". */
const KEY_NAMES: Partial<Record<keyof Key, string>> = {
  ...{
    upArrow: 'up',
    downArrow: 'down',
    leftArrow: 'left',
    rightArrow: 'right',
    pageUp: 'pageup',
    pageDown: 'pagedown',
  },
  ...{
    home: 'home',
    end: 'end',
    return: 'enter',
    escape: 'escape',
    tab: 'tab',
    backspace: 'backspace',
    delete: 'backspace',
  },
};
const LETTER_NAMES: Record<string, string> = {
  '\r': 'enter',
  '\n': 'enter',
  '\t': 'tab',
  ' ': 'space',
  '\x7f': 'backspace',
  '\b': 'backspace',
};

const Line = memo(({ text }: { text: string }) => createElement(Text, { wrap: 'truncate' }, text || ' '));

/** Resolves when the user quits. However it ends, the terminal is left as it was found. */
export async function showBrowser(firstScreen: (browser: Browser) => Screen): Promise<void> {
  const { stdout } = process;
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

  const onInput = (input: string, key: Key) => {
    const special = (Object.keys(KEY_NAMES) as (keyof Key)[]).find((name) => key[name]);
    if (special || key.ctrl) browser.press(special ? KEY_NAMES[special]! : `ctrl+${input}`);
    else if (key.meta && !browser.isTyping)
      for (const name of ['escape', input]) browser.press(name); // typed in quick succession
    else if (browser.isTyping && /[\r\n]./s.test(input))
      browser.press('', onOneLine(input.replace(/\r\n?/g, '\n'))); // pasted
    else {
      for (const letter of input) {
        const name =
          LETTER_NAMES[letter] ?? (letter < ' ' ? `ctrl+${String.fromCharCode(96 + letter.charCodeAt(0))}` : letter);
        browser.press(name, letter < ' ' ? '' : letter);
        if (!browser.isTyping && input.length > 1) layOut(); // the next key acts on what this one did
      }
    }
    redraw();
  };
  const subscribe = (listener: () => void) => {
    notify = listener;
    return () => {};
  };
  const App = () => {
    useInput(onInput);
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
  for (const signal of SIGNALS) process.on(signal, quit);
  try {
    await Promise.race([ended, ink.waitUntilExit()]);
  } finally {
    notify = () => {};
    stdout.off('resize', onResize);
    ink.unmount();
    process.off('exit', restore);
    restore();
    await browser.close();
    for (const signal of SIGNALS) process.off(signal, quit);
  }
}

function bound(target: object, name: PropertyKey): unknown {
  const member = Reflect.get(target, name);
  return typeof member === 'function' ? member.bind(target) : member;
}
