// What a reader takes on trust at most. Writers keep to the same, so that all that is written can be read.
export const MAX_CHUNK_BYTES = 1 << 30;
export const MAX_MANIFEST_BYTES = 256 << 20;
/** Operators, states, chunks, types and enum members: two bytes of a manifest can stand for one. */
export const MAX_MANIFEST_ENTRIES = 1_000_000;
