//! Spoils a kernel's PTX. Most changes keep it valid, so that they reach the emulator.

use std::ops::Range;

const NUMBERS: &str = "0 1 2 3 4 7 8 15 16 17 31 32 33 63 64 65 128 255 256 1024 65535 65536 -1 -4 -32 1000000 2147483647 \
    2147483648 4294967295 4294967296 1099511627776 9223372036854775807 -9223372036854775808 18446744073709551615";
const SCRAPS: &str =
    "{ } [ ] ( ) , ; : | ! @ - + < > = _ \" /* é \0 .v4 .b128 .pred .reg .extern [] <0> %tid.w 0f 1e999 /0";

pub struct Mutator(pub u64);

/// Where the names, numbers and modifiers of a line are.
fn words(line: &str) -> Vec<Range<usize>> {
    let pieces = line.split(|letter: char| !(letter.is_ascii_alphanumeric() || "%$_".contains(letter)));
    let start = |piece: &str| piece.as_ptr().addr() - line.as_ptr().addr();
    pieces.filter(|piece| !piece.is_empty()).map(|piece| start(piece)..start(piece) + piece.len()).collect()
}

/// Words of one family can mostly stand in for each other: `%r1` and `%r2`, or two labels.
fn family(word: &str) -> &str {
    word.trim_end_matches(|letter: char| letter.is_ascii_digit())
}

impl Mutator {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len().max(1)))
    }

    fn word(&mut self, list: &'static str) -> &'static str {
        self.pick(&Vec::from_iter(list.split_whitespace())).unwrap()
    }

    /// Makes one change, nearly always within `kernel`, a range of `lines`. Some changes find nothing to apply to.
    /// A gentle one keeps to whole instructions.
    pub fn change(&mut self, lines: &mut [String], kernel: &Range<usize>, is_gentle: bool) -> Option<()> {
        let range = if self.below(12) == 0 { 0..lines.len() } else { kernel.clone() };
        let [at, other] = [(); 2].map(|()| range.start + self.below(range.len()));
        let (line, donor) = (lines[at].clone(), lines[other].clone());
        let among = |is_wanted: fn(&str) -> bool| {
            Vec::from_iter(words(&line).into_iter().filter(|word| is_wanted(&line[word.clone()])))
        };
        let is_instruction = |line: &str| line.ends_with(';') && !line.starts_with(['.', '{', ')']);
        let kind = self.below(20);
        if is_gentle && (matches!(kind, 12 | 13) || !is_instruction(&line) || kind > 15 && !is_instruction(&donor)) {
            return None;
        }
        let (span, new) = match kind {
            0..=5 => {
                let span = self.pick(&among(|word| word.starts_with(['%', '$'])))?.clone();
                let all = lines[range].iter().flat_map(|line| words(line).into_iter().map(|word| &line[word]));
                let kin = Vec::from_iter(all.filter(|word| family(word) == family(&line[span.clone()])));
                (span, self.pick(&kin)?.to_string())
            }
            6..=11 => (self.pick(&among(|word| family(word).is_empty()))?.clone(), self.word(NUMBERS).into()),
            12 => (self.pick(&words(&line))?.clone(), donor[self.pick(&words(&donor))?.clone()].into()),
            13 => (self.pick(&words(&line))?.clone(), self.word(SCRAPS).into()),
            14 | 15 => (0..line.len(), String::new()),
            16 | 17 => (0..0, donor + "\n"),
            _ => (0..0, donor.split(' ').next().filter(|guard| guard.starts_with('@'))?.to_owned() + " "),
        };
        lines[at].replace_range(span, &new);
        Some(())
    }
}
