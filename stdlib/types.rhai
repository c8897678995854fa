//! The element types in groups, as axes for a matrix.

export const UNSIGNED = [U8, U16, U32, U64];
export const SIGNED = [I8, I16, I32, I64];
export const INTEGERS = UNSIGNED + SIGNED;
export const FLOATS = [F16, BF16, F32, F64];
export const NUMBERS = INTEGERS + FLOATS;
export const ALL = [BOOL] + NUMBERS;
