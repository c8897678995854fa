//! The kinds of edge in vyre's program graphs, one bit each. Join them with `|`.

export const ASSIGNMENT = 1 << 0;
export const CALL_ARG = 1 << 1;
export const RETURN = 1 << 2;
export const PHI = 1 << 3;
export const DOMINANCE = 1 << 4;
export const ALIAS = 1 << 5;
export const MEM_STORE = 1 << 6;
export const MEM_LOAD = 1 << 7;
export const MUT_REF = 1 << 8;
export const CONTROL = 1 << 9;
export const INDEX = 1 << 10;
export const BASE = 1 << 11;
export const INDUCTION_VARIABLE = 1 << 12;
export const UPPER_BOUND = 1 << 13;
export const FORMAT_STRING_ARG = 1 << 14;
export const CALL_ARG_0 = 1 << 16;
export const CALL_ARG_1 = 1 << 17;
export const CALL_ARG_2 = 1 << 18;
export const CALL_ARG_3 = 1 << 19;
export const CALL_ARG_4 = 1 << 20;
export const CALL_ARG_5 = 1 << 21;
export const CALL_ARG_6 = 1 << 22;
export const CALL_ARG_7 = 1 << 23;
export const SIZE_ARG = 1 << 24;
export const BLOCK_MEMBER = 1 << 25;
export const ANY = 0xffffffff;
