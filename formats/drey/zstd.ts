export interface Zstd {
  readonly isNative: boolean;
  compress(bytes: Uint8Array): Uint8Array;
  /** `size` is how many bytes the result should have. */
  decompress(bytes: Uint8Array, size: number): Uint8Array;
}

/** Higher levels are slower, and make columns no smaller. */
const LEVEL = 1;

export async function nativeZstd(): Promise<Zstd> {
  const { default: binding } = await import('zstd-napi/binding.js');
  const [compressor, decompressor] = [new binding.CCtx(), new binding.DCtx()];
  return {
    isNative: true,
    compress(bytes) {
      const out = Buffer.allocUnsafeSlow(binding.compressBound(bytes.length));
      return out.subarray(0, compressor.compress(out, bytes, LEVEL));
    },
    decompress(bytes, size) {
      const out = Buffer.allocUnsafeSlow(size);
      return out.subarray(0, decompressor.decompress(out, bytes));
    },
  };
}

/** A second start would replace the memory under those who use the first. */
let starting: Promise<void> | undefined;

export async function portableZstd(): Promise<Zstd> {
  const wasm = await import('@bokuweb/zstd-wasm');
  await (starting ??= wasm.init());
  return {
    isNative: false,
    compress: (bytes) => wasm.compress(bytes, LEVEL),
    decompress: (bytes) => wasm.decompress(bytes),
  };
}

let loading: Promise<Zstd> | undefined;

/** The native library is optional, because it cannot be installed everywhere. */
export function loadZstd(): Promise<Zstd> {
  loading ??= nativeZstd().catch(portableZstd);
  return loading;
}
