// Scripts that complete drey's commands and flags, written from their definitions. Everything else completes as a file.
import type { Command } from 'commander';
import { shellQuoted } from './terminal.ts';

const flagsOf = (command: Command) =>
  command
    .createHelp()
    .visibleOptions(command)
    .filter(({ long }) => long);

function bash({ commands }: Command): string {
  const choices = commands.flatMap((command) => [
    ...command.options.flatMap(({ long, argChoices }) =>
      argChoices ? `    ${command.name()}:${long}:*) words=${shellQuoted(argChoices.join(' '))} ;;` : [],
    ),
    `    ${command.name()}:*:-*) words=${shellQuoted(
      flagsOf(command)
        .map(({ long }) => long)
        .join(' '),
    )} ;;`,
    ...command.registeredArguments.flatMap(({ argChoices }) =>
      argChoices ? `    ${command.name()}:*) words=${shellQuoted(argChoices.join(' '))} ;;` : [],
    ),
  ]);
  return `_drey() {
  local word=\${COMP_WORDS[COMP_CWORD]} words=
  case \${COMP_WORDS[1]}:\${COMP_WORDS[COMP_CWORD-1]}:$word in
${choices.join('\n')}
  esac
  [ "$COMP_CWORD" = 1 ] && words=${shellQuoted(commands.map((command) => command.name()).join(' '))}
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _drey drey
`;
}

function fish({ commands }: Command): string {
  const lines = commands.flatMap((command) => [
    `complete -c drey -f -n __fish_use_subcommand -a ${command.name()} -d ${shellQuoted(command.description())}`,
    ...flagsOf(command).map(({ long, required, argChoices, description }) => {
      const value = argChoices ? ` -x -a ${shellQuoted(argChoices.join(' '))}` : required ? ' -r' : '';
      return `complete -c drey -n '__fish_seen_subcommand_from ${command.name()}' -l ${long!.slice(2)}${value} -d ${shellQuoted(description)}`;
    }),
  ]);
  return `${lines.join('\n')}\n`;
}

export const COMPLETIONS = {
  bash,
  zsh: (program: Command) =>
    `autoload -U +X compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\n${bash(program)}`,
  fish,
};
