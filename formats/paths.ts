// node:path, but for paths that may begin with s3://BUCKET, which it would take apart.
import path, { posix } from 'node:path';
import { DreyError } from '../core/errors.ts';

export { basename, extname } from 'node:path';

const BUCKET = /^s3[ap]?:\/\/([^/]*)/i;

/** Whether it is in S3: `s3://`, or as Flink spells that, `s3a://` or `s3p://`. */
export const isRemote = (place: string): boolean => BUCKET.test(place);

/** The key has no slash at either end, and is empty for the bucket itself. */
export function bucketAndKey(place: string): { bucket: string; key: string } {
  const [root, bucket] = BUCKET.exec(place)!;
  if (!/^[\w.-]+$/.test(bucket!)) {
    // It is not shown, since some programs take a secret key there.
    throw new DreyError('INVALID_OPTION', 'An S3 path must begin with s3:// and the name of a bucket.', {
      hint: 'Write s3://BUCKET/FOLDER. Credentials and the endpoint go in AWS_ACCESS_KEY_ID, AWS_ENDPOINT_URL and so on.',
    });
  }
  return { bucket: bucket!, key: posix.resolve(`/${place.slice(root.length)}`).slice(1) };
}

export function join(first: string, ...steps: string[]): string {
  const root = BUCKET.exec(first)?.[0];
  if (root === undefined) return path.join(first, ...steps);
  return root + posix.join('/', first.slice(root.length), ...steps).replace(/\/$/, '');
}

/** A bucket is its own parent, as the root of a disk is. */
export function dirname(place: string): string {
  return isRemote(place) ? join(place, '..') : path.dirname(place);
}

/** One spelling for one place: absolute, and `s3://` for any path in S3. */
export function resolve(...places: string[]): string {
  const from = places.findLastIndex((place) => isRemote(place) || path.isAbsolute(place));
  if (from < 0 || !isRemote(places[from]!)) return path.resolve(...places);
  return join(places[from]!.replace(BUCKET, 's3://$1'), ...places.slice(from + 1));
}

/** Where there is no way from one to the other, it is `to`, resolved. */
export function relative(from: string, to: string): string {
  if (!isRemote(from) && !isRemote(to)) return path.relative(from, to);
  const [start, end] = [from, to].map((place) => (isRemote(place) ? bucketAndKey(place) : undefined));
  return start && start.bucket === end?.bucket ? posix.relative(`/${start.key}`, `/${end.key}`) : resolve(to);
}

const isAbsolute = (place: string): boolean => isRemote(place) || path.isAbsolute(place);

/** Whether `place` is the folder or lies below it. */
export function isWithin(folder: string, place: string): boolean {
  const way = relative(folder, place);
  return !isAbsolute(way) && way.split(isRemote(folder) ? '/' : path.sep)[0] !== '..';
}
