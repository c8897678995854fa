//! C's format strings, as a kernel's `printf` understands them. Knows nothing of memory.

/// Wider fields are cut to this, lest a stray argument exhaust the machine's memory.
const MAX_FIELD: usize = 4096;

pub enum Piece<'f> {
    Text(&'f str),
    Conversion(Conversion<'f>),
}

pub enum Argument {
    Bits(u64),
    Text(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Absent,
    /// `*`: it is the next argument.
    Star,
    Given(usize),
}

pub struct Conversion<'f> {
    flags: &'f str,
    left: bool,
    width: Number,
    precision: Number,
    length: &'f str,
    letter: char,
}

fn take<'f>(text: &mut &'f str, among: &str) -> &'f str {
    let (taken, rest) = text.split_at(text.find(|letter| !among.contains(letter)).unwrap_or(text.len()));
    *text = rest;
    taken
}

fn number(text: &mut &str) -> Number {
    match take(text, "*0123456789") {
        "" => Number::Absent,
        "*" => Number::Star,
        digits => Number::Given(digits.parse().unwrap_or(MAX_FIELD).min(MAX_FIELD)),
    }
}

/// Reads what follows a `%`, and gives the rest of the text too.
fn conversion(mut text: &str) -> Option<(Conversion<'_>, &str)> {
    let (flags, width, mut precision) = (take(&mut text, "-+ #0"), number(&mut text), Number::Absent);
    if let Some(rest) = text.strip_prefix('.') {
        text = rest;
        precision = Some(number(&mut text)).filter(|&given| given != Number::Absent).unwrap_or(Number::Given(0));
    }
    let length = take(&mut text, "hlzjt");
    let letter = text.chars().next().filter(|&letter| "diouxXcspfFeEgGaA".contains(letter))?;
    Some((Conversion { flags, left: flags.contains('-'), width, precision, length, letter }, &text[1..]))
}

pub fn parse(mut format: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = format.split_once('%') {
        let (piece, rest) = match conversion(rest) {
            Some((conversion, rest)) => (Piece::Conversion(conversion), rest),
            None => (Piece::Text("%"), rest.strip_prefix('%').unwrap_or(rest)),
        };
        pieces.extend([Piece::Text(text), piece]);
        format = rest;
    }
    pieces.push(Piece::Text(format));
    pieces
}

impl Conversion<'_> {
    pub fn has_star(&self) -> bool {
        self.width == Number::Star || self.precision == Number::Star
    }

    pub fn fill_star(&mut self, value: i32) {
        let given = Number::Given((value.unsigned_abs() as usize).min(MAX_FIELD));
        if self.width == Number::Star {
            self.width = given;
            self.left |= value < 0;
        } else {
            self.precision = if value < 0 { Number::Absent } else { given };
        }
    }

    /// Of the argument, in bytes.
    pub fn size(&self) -> usize {
        let is_short = self.length.is_empty() || self.length.starts_with('h');
        if self.letter == 'c' || is_short && "diouxX".contains(self.letter) { 4 } else { 8 }
    }

    pub fn takes_text(&self) -> bool {
        self.letter == 's'
    }

    pub fn precision(&self) -> Option<usize> {
        if let Number::Given(precision) = self.precision { Some(precision) } else { None }
    }

    pub fn apply(&self, argument: Argument) -> String {
        let (prefix, body, takes_zeros) = match (argument, self.letter) {
            (Argument::Text(text), _) => return self.pad("", &text, false),
            (Argument::Bits(bits), 'c') => return self.pad("", &char::from(bits as u8).to_string(), false),
            (Argument::Bits(0), 'p') => return self.pad("", "(nil)", false),
            (Argument::Bits(bits), 'p') => return self.pad("0x", &format!("{bits:x}"), true),
            (Argument::Bits(bits), 'd' | 'i' | 'o' | 'u' | 'x' | 'X') => self.integer(bits),
            (Argument::Bits(bits), _) => self.float(f64::from_bits(bits)),
        };
        let text = self.pad(&prefix, &body, takes_zeros);
        if self.letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
    }

    fn pad(&self, prefix: &str, body: &str, takes_zeros: bool) -> String {
        let width = if let Number::Given(width) = self.width { width } else { 0 };
        let gap = width.saturating_sub(prefix.len() + body.len());
        match (self.left, takes_zeros && self.flags.contains('0')) {
            (true, _) => format!("{prefix}{body}{}", " ".repeat(gap)),
            (false, true) => format!("{prefix}{}{body}", "0".repeat(gap)),
            (false, false) => format!("{}{prefix}{body}", " ".repeat(gap)),
        }
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative { "-" } else { ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or("") }
    }

    fn integer(&self, bits: u64) -> (String, String, bool) {
        let unused = match self.length {
            "hh" => 56,
            "h" => 48,
            "" => 32,
            _ => 0,
        };
        let (signed, unsigned) = ((bits << unused) as i64 >> unused, bits << unused >> unused);
        let marked = |prefix| if self.flags.contains('#') && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match self.letter {
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'u' => ("", unsigned.to_string()),
            'o' => ("", format!("{}{unsigned:o}", marked("0"))),
            _ => (marked("0x"), format!("{unsigned:x}")),
        };
        let least = self.precision().unwrap_or(1);
        (prefix.into(), format!("{:0>least$}", if unsigned == 0 { "" } else { &digits }), self.precision().is_none())
    }

    fn float(&self, value: f64) -> (String, String, bool) {
        let (sign, value, digits) = (self.sign(value.is_sign_negative()), value.abs(), self.precision().unwrap_or(6));
        let body = match self.letter.to_ascii_lowercase() {
            _ if !value.is_finite() => return (sign.into(), if value.is_nan() { "nan" } else { "inf" }.into(), false),
            'a' => return (format!("{sign}0x"), hexadecimal(value, self.precision()), true),
            'f' => format!("{value:.digits$}"),
            'e' => {
                let (mantissa, exponent) = scientific(value, digits);
                format!("{mantissa}e{exponent:+03}")
            }
            _ => self.shortest(value, digits.max(1)),
        };
        (sign.into(), body, true)
    }

    /// `%g`.
    fn shortest(&self, value: f64, digits: usize) -> String {
        let trim = |text: &str| match text.contains('.') && !self.flags.contains('#') {
            true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => text.to_owned(),
        };
        match scientific(value, digits - 1) {
            (_, exponent) if (-4..digits as i32).contains(&exponent) => {
                trim(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
            }
            (mantissa, exponent) => format!("{}e{exponent:+03}", trim(&mantissa)),
        }
    }
}

fn scientific(value: f64, digits: usize) -> (String, i32) {
    let text = format!("{value:.digits$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.into(), exponent.parse().unwrap_or(0))
}

fn hexadecimal(value: f64, precision: Option<usize>) -> String {
    let (field, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() & ((1 << 52) - 1));
    let exponent = if value == 0.0 { 0 } else { field.max(1) - 1023 };
    let unit = (1u64 << (52 - 4 * precision.unwrap_or(13).min(13))) as f64;
    let mantissa = (((u64::from(field != 0) << 52 | fraction) as f64 / unit).round_ties_even() * unit) as u64;
    let all = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let digits = precision.map_or(all.trim_end_matches('0').to_owned(), |digits| format!("{all:0<digits$.digits$}"));
    format!("{}{}{digits}p{exponent:+}", mantissa >> 52, if digits.is_empty() { "" } else { "." })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: &str, bits: u64) -> String {
        let piece = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Conversion(conversion) => conversion.apply(Argument::Bits(bits)),
        };
        parse(format).into_iter().map(piece).collect()
    }

    #[test]
    fn integers_print_as_in_c() {
        assert_eq!(printed("%d|%5u|%-4x|%#06X|%.3i|%hhd|%%|%c", 200), "200|  200|c8  |0X00C8|200|-56|%|È");
        assert_eq!(printed("%d %+05lld %llu %y", u64::MAX), "-1 -0001 18446744073709551615 %y");
    }

    #[test]
    fn floats_print_as_in_c() {
        let all = |value: f64| printed("%f %.2e %g %8.3G %a %.1a", value.to_bits());
        assert_eq!(all(1234.5), "1234.500000 1.23e+03 1234.5 1.23E+03 0x1.34ap+10 0x1.3p+10");
        assert_eq!(all(-0.5), "-0.500000 -5.00e-01 -0.5     -0.5 -0x1p-1 -0x1.0p-1");
        assert_eq!(all(f64::INFINITY), "inf inf inf      INF inf inf");
    }
}
