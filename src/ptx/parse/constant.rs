//! Constant expressions, evaluated as they are read: C's operators over 64-bit integers and doubles.

use super::tokens::{Cursor, Parsed, Token};
use crate::ptx::syntax::Literal;

#[derive(Clone, Copy)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    /// An exact `0f…`, which no operator takes.
    Single(u32),
    Double(f64),
}

impl Value {
    fn bits(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            Self::Single(_) | Self::Double(_) => None,
        }
    }

    fn truth(holds: bool) -> Self {
        Self::Signed(holds.into())
    }
}

pub fn literal(cursor: &mut Cursor) -> Parsed<Literal> {
    Ok(match expression(cursor)? {
        Value::Signed(value) => Literal::Int(value),
        Value::Unsigned(value) => Literal::Int(value as i64),
        Value::Single(bits) => Literal::Single(bits),
        Value::Double(value) => Literal::Double(value.to_bits()),
    })
}

pub fn integer(cursor: &mut Cursor) -> Parsed<i64> {
    let line = cursor.next.line;
    match literal(cursor)? {
        Literal::Int(value) => Ok(value),
        _ => Err(cursor.error(line, "expected an integer, found a float", "Write a whole number.")),
    }
}

/// A lone integer token, as in `.align 4` or `%r<8>`.
pub fn count<T: TryFrom<u64>>(cursor: &mut Cursor) -> Parsed<T> {
    let line = cursor.next.line;
    let text = cursor.take(Token::Integer).ok_or_else(|| cursor.expected("a whole number"))?;
    let digits = text.trim_end_matches('U');
    let value = match digits.as_bytes() {
        // `ptxas` keeps the low 64 bits.
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[digits.len().saturating_sub(16).max(2)..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        [b'0', _, ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    value.ok().and_then(|value| T::try_from(value).ok()).ok_or_else(|| {
        let fix = "Write a smaller number, with no leading 0 unless it is octal.";
        cursor.error(line, format!("`{text}` is not a number that fits here"), fix)
    })
}

fn expression(cursor: &mut Cursor) -> Parsed<Value> {
    let line = cursor.next.line;
    let condition = binary(cursor, 0)?;
    if !cursor.eat("?") {
        return Ok(condition);
    }
    let chosen = cursor.nested(expression)?;
    cursor.expect(":")?;
    let otherwise = cursor.nested(expression)?;
    match condition.bits() {
        Some(0) => Ok(otherwise),
        Some(_) => Ok(chosen),
        None => Err(cursor.error(line, "the condition of `?` is a float", "Compare it with 0.0.")),
    }
}

fn precedence(operator: &str) -> Option<u8> {
    const LOOSEST_FIRST: [&str; 10] = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"];
    // Nearly every constant is followed by a comma, a bracket or a semicolon.
    let levels = (1..).zip(LOOSEST_FIRST).filter(|_| !matches!(operator, "," | ";" | "]" | "}"));
    levels.filter(|(_, level)| level.split(' ').any(|it| it == operator)).map(|(level, _)| level).next()
}

fn binary(cursor: &mut Cursor, above: u8) -> Parsed<Value> {
    let mut left = unary(cursor)?;
    while let Some(level) = precedence(cursor.next.text).filter(|&level| level > above) {
        let operator = cursor.advance();
        let right = cursor.nested(|cursor| binary(cursor, level))?;
        left = apply(operator.text, left, right).ok_or_else(|| {
            let fix = "Use two integers or two decimals (not `0f…`), and do not divide by 0.";
            cursor.error(operator.line, format!("`{}` has no value for these constants", operator.text), fix)
        })?;
    }
    Ok(left)
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Value> {
    Some(Value::truth(match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    }))
}

fn apply(operator: &str, left: Value, right: Value) -> Option<Value> {
    if let (Value::Double(a), Value::Double(b)) = (left, right) {
        return match operator {
            "+" => Some(Value::Double(a + b)),
            "-" => Some(Value::Double(a - b)),
            "*" => Some(Value::Double(a * b)),
            "/" => (b != 0.0).then(|| Value::Double(a / b)),
            _ => compare(operator, a, b),
        };
    }
    let (a, b) = (left.bits()?, right.bits()?);
    let left_signed = matches!(left, Value::Signed(_));
    let signed = left_signed && matches!(right, Value::Signed(_));
    let typed = |bits: u64, signed| Some(if signed { Value::Signed(bits as i64) } else { Value::Unsigned(bits) });
    match operator {
        "+" => typed(a.wrapping_add(b), signed),
        "-" => typed(a.wrapping_sub(b), signed),
        "*" => typed(a.wrapping_mul(b), signed),
        "/" if signed && b != 0 => Some(Value::Signed((a as i64).wrapping_div(b as i64))),
        "/" => typed(a.checked_div(b)?, false),
        "%" => typed(a.checked_rem(b)?, true),
        "<<" => typed(a.wrapping_shl(b as u32), left_signed),
        ">>" if left_signed => Some(Value::Signed((a as i64).wrapping_shr(b as u32))),
        ">>" => typed(a.wrapping_shr(b as u32), false),
        "&" => typed(a & b, signed),
        "|" => typed(a | b, signed),
        "^" => typed(a ^ b, signed),
        "&&" => Some(Value::truth(a != 0 && b != 0)),
        "||" => Some(Value::truth(a != 0 || b != 0)),
        _ if signed => compare(operator, a as i64, b as i64),
        _ => compare(operator, a, b),
    }
}

fn unary(cursor: &mut Cursor) -> Parsed<Value> {
    let line = cursor.next.line;
    let operator = match (cursor.next.text, cursor.second.text) {
        ("+" | "-" | "!" | "~", _) => cursor.advance().text,
        ("(", cast @ (".s64" | ".u64")) => {
            cursor.advance();
            cursor.advance();
            cursor.expect(")")?;
            cast
        }
        _ => return primary(cursor),
    };
    let value = cursor.nested(unary)?;
    Ok(match (operator, value, value.bits()) {
        ("+", ..) => value,
        ("-", Value::Signed(value), _) => Value::Signed(value.wrapping_neg()),
        ("-", Value::Unsigned(value), _) => Value::Unsigned(value.wrapping_neg()),

        ("-", Value::Double(value), _) => Value::Double(-value),
        ("!", _, Some(bits)) => Value::truth(bits == 0),
        ("~", _, Some(bits)) => Value::Unsigned(!bits),
        (".s64", _, Some(bits)) => Value::Signed(bits as i64),
        (".u64", _, Some(bits)) => Value::Unsigned(bits),
        _ => Err(cursor.error(
            line,
            format!("`{operator}` does not apply to this constant"),
            "Write the result itself.",
        ))?,
    })
}

fn primary(cursor: &mut Cursor) -> Parsed<Value> {
    let text = cursor.next.text;
    let token = cursor.next.token;
    let value = match token {
        Token::Integer => {
            let bits: u64 = count(cursor)?;
            let signed = i64::try_from(bits).ok().filter(|_| !text.ends_with('U'));
            return Ok(signed.map_or(Value::Unsigned(bits), Value::Signed));
        }
        Token::FloatBits if text.len() == 10 => u32::from_str_radix(&text[2..], 16).ok().map(Value::Single),
        Token::FloatBits => u64::from_str_radix(&text[2..], 16).ok().map(|bits| Value::Double(f64::from_bits(bits))),
        Token::Decimal => text.parse().ok().map(Value::Double),
        Token::Name if text == "WARP_SZ" => Some(Value::Signed(32)),
        _ if cursor.eat("(") => {
            let value = match cursor.nested(expression)? {
                Value::Single(bits) if precedence(cursor.second.text).is_some() => {
                    Value::Double(f32::from_bits(bits).into())
                }
                value => value,
            };
            return cursor.expect(")").map(|()| value);
        }
        _ => None,
    };
    let value = value.ok_or_else(|| cursor.expected("a value"))?;
    cursor.advance();
    Ok(value)
}
