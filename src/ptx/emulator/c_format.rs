//! C's format strings, as a kernel's `printf` understands them.

use crate::base::regex;
use fish_printf::Arg;

/// Wider fields are cut to this, lest a stray argument exhaust the machine's memory.
const MAX_FIELD: i32 = 4096;

/// What a conversion needs from the kernel's memory.
pub trait Arguments {
    type Error;

    /// The next argument, which has `size` bytes.
    fn next(&mut self, size: usize) -> Result<u64, Self::Error>;

    fn text(&mut self, address: u64, limit: Option<usize>) -> Result<String, Self::Error>;
}

pub fn format<A: Arguments>(format: &str, arguments: &mut A) -> Result<String, A::Error> {
    let conversion = regex!(r"%([-+ #0]*)(\*|\d*)(\.?)(\*|\d*)([hlzjt]*)([diouxXcspfFeEgGaA%])");
    let (mut output, mut pieces) = (String::new(), conversion.split(format));
    for (whole, [flags, width, dot, precision, length, letter]) in
        conversion.captures_iter(format).map(|it| it.extract())
    {
        output.extend(pieces.next());
        let mut number = |digits: &str| match digits {
            "*" => arguments.next(4).map(|bits| (bits as i32).clamp(-MAX_FIELD, MAX_FIELD)),
            _ => Ok(format!("0{digits}").parse().unwrap_or(MAX_FIELD).min(MAX_FIELD)),
        };
        let (width, precision) = (number(width)?, if dot.is_empty() { -1 } else { number(precision)? });
        let bits = [("hh", 8), ("h", 16), ("", 32)].into_iter().find(|it| it.0 == length).map_or(64, |it| it.1);
        let is_word = letter == "c" || bits < 64 && "diouxX".contains(letter);
        let value = if letter == "%" { 0 } else { arguments.next(if is_word { 4 } else { 8 })? };
        let (letter, precision, argument) = match letter {
            "%" => ("s", -1, Arg::Str("%")),
            "p" if value == 0 => ("s", -1, Arg::Str("(nil)")),
            "s" => ("s", -1, Arg::String(arguments.text(value, precision.try_into().ok())?)),
            "c" => ("c", -1, Arg::UInt(value & 0xff)),
            "p" => ("p", -1, Arg::UInt(value)),
            "d" | "i" => (letter, precision, Arg::SInt((value << (64 - bits)) as i64 >> (64 - bits), 64)),
            "o" | "u" | "x" | "X" => (letter, precision, Arg::UInt(value & u64::MAX >> (64 - bits))),
            _ => (letter, precision, Arg::Float(f64::from_bits(value))),
        };
        let given = &mut [Arg::SInt(width.into(), 32), Arg::SInt(precision.into(), 32), argument];
        if fish_printf::printf_c_locale(&mut output, format!("%{flags}*.*{letter}").as_str(), given).is_err() {
            output += whole;
        }
    }
    output.extend(pieces);
    Ok(output)
}

#[cfg(test)]
mod tests {
    /// Every argument has these bits.
    impl super::Arguments for u64 {
        type Error = ();

        fn next(&mut self, _: usize) -> Result<u64, ()> {
            Ok(*self)
        }

        fn text(&mut self, _: u64, limit: Option<usize>) -> Result<String, ()> {
            Ok("kernel"[..limit.unwrap_or(6)].into())
        }
    }

    fn printed(format: &str, mut bits: u64) -> String {
        super::format(format, &mut bits).unwrap()
    }

    #[test]
    fn texts_pointers_and_stars_print_as_in_c() {
        assert_eq!(printed("%s|%-8.2s|%.*s|%*d|%p|%+u", 3), "kernel|ke      |ker|  3|0x3|3");
        assert_eq!(printed("%p %d %.0d %#x %#o|%5.0f", 0), "(nil) 0  0 0|    0");
        assert_eq!(printed("%*d|%99999999999d", -3i64 as u64).len(), "-3 |".len() + 4096);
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
