/** Any text as one step of a path. It is percent-encoded where needed, and never hidden, empty or `..`. */
export function pathStep(name: string): string {
  const encode = (odd: string) => Buffer.from(odd).toString('hex').replace(/../g, '%$&');
  return name.replace(/^\.|[^\p{L}\p{N}_.=-]/gu, encode) || '%00';
}
