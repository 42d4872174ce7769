import { format } from 'node:util';
import type { Clock } from '../../core/time.ts';
import { LOG_LEVELS, type Logger, type LogLevel, type LogLine } from '../api/runtime-context.ts';

export interface LogOutput {
  /** Lines below this level are not even formatted. */
  readonly level: LogLevel;
  write(line: LogLine): void;
}

export function createLogger(
  output: LogOutput,
  clock: Clock,
  tags: Pick<LogLine, 'job' | 'operator' | 'subtask'>,
): Logger {
  const method = (level: LogLevel) =>
    LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(output.level)
      ? () => {}
      : (...parts: unknown[]) =>
          output.write({ time: new Date(clock.now()), level, ...tags, message: format(...parts) });
  return { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error') };
}

/** Every line of a message carries the tags, so that text from a record cannot pass for another entry. */
export function formatLogLine({ time, level, job, operator, subtask, message }: LogLine): string {
  const tags = `${time.toISOString()} ${level.toUpperCase().padEnd(5)} [${job} ${operator}#${subtask}] `;
  return tags + message.split(/\r\n?|\n/).join(`\n${tags}`);
}
