// Any plain value as 32-bit words, for crossing threads and for leaving memory. It is never saved.
// Each value begins with one of these words, and the comments say what follows.
export const INT = 0; // the integer
export const TEXT = 1; // length in bytes | the bytes, padded; ASCII only
export const FLOAT = 2; // two words
export const WIDE_TEXT = 3; // as TEXT
export const UNDEFINED = 4;
export const NULL = 5;
export const FALSE = 6;
export const TRUE = 7;
export const DATE = 8; // two words
export const BIGINT = 9; // its digits, as a value
export const BINARY = 10; // as TEXT: what V8 makes of a typed array or a buffer
export const ARRAY = 11; // length | the elements
export const SET = 12; // as ARRAY
export const MAP = 13; // twice the size | key, value, key, value
export const ENTRIES = 14; // as MAP: an object whose keys are data
export const KEY = 15; // nothing: it is the text of the record's key, which travels apart
/** From here on, the number of an object's list of keys; its values follow in that order. */
export const SHAPE = 16;
