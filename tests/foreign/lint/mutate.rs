//! Spoils valid instructions in the ways a code generator might. It knows nothing of the lint's table.

const SEEDS: &str = include_str!("seeds.txt");

/// Each type, with a register that holds it.
#[rustfmt::skip]
const TYPES: [(&str, &str); 21] = [
    ("pred", "%p"), ("b8", "%c"), ("u8", "%c"), ("s8", "%c"),
    ("b16", "%h"), ("u16", "%h"), ("s16", "%h"), ("f16", "%h"), ("bf16", "%h"),
    ("b32", "%r"), ("u32", "%r"), ("s32", "%r"), ("f32", "%r"), ("f16x2", "%r"), ("bf16x2", "%r"), ("tf32", "%r"),
    ("b64", "%d"), ("u64", "%d"), ("s64", "%d"), ("f64", "%d"), ("b128", "%q"),
];

const MODIFIERS: &str = "rn rz rm rp rni rzi ftz sat relu approx full NaN lo hi wide cc uni sync aligned noftz \
    global shared local const param volatile relaxed acquire release cta gpu sys cluster nc ca cg wb v2 v4 \
    eq lt ge ltu hs and or add min inc cas exch satfinite bogus";

const OPERANDS: &str = "%p1 !%p1 %c1 %h1 %r1 %d1 %q1 %u16 %s16 %f16 %u32 %s32 %f32 %f16x2 %u64 %s64 %f64 %r10 %missing \
    0 1 -1 32 300 1.5 0f3F800000 0d3FF0000000000000 %tid.x %laneid %clock64 table tile weights argument done _ \
    [%d1] [%d1+8] [%f32] [table] [tile] [stack] [64] {%r1} {%r1,%r2} {%h1,%h2} {%r1,%d2} {%r1,%r2,%r3,%r4} %r1|%p1";

pub const NEWEST: Header = ("9.0", "sm_90a");
#[rustfmt::skip]
const OLDER: [Header; 14] = [
    ("6.0", "sm_60"), ("6.0", "sm_70"), ("6.3", "sm_75"), ("6.5", "sm_75"), ("7.0", "sm_70"), ("7.0", "sm_80"),
    ("7.4", "sm_86"), ("7.8", "sm_89"), ("7.8", "sm_90"), ("8.0", "sm_70"), ("8.0", "sm_80"), ("8.1", "sm_90"),
    ("8.5", "sm_75"), ("9.0", "sm_53"),
];

/// A version and a target.
pub type Header = (&'static str, &'static str);

pub fn seeds() -> impl Iterator<Item = &'static str> {
    SEEDS.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

struct Parts {
    guard: &'static str,
    /// The opcode, then its modifiers.
    words: Vec<&'static str>,
    operands: Vec<String>,
}

impl Parts {
    fn of(seed: &'static str) -> Self {
        let (guard, rest) = if seed.starts_with('@') { seed.split_once(' ').unwrap() } else { ("", seed) };
        let (words, operands) = rest.split_once(' ').unwrap_or((rest, ""));
        let mut depth = 0;
        let ends_operand = |character| {
            depth += i32::from(matches!(character, '{' | '[')) - i32::from(matches!(character, '}' | ']'));
            character == ',' && depth == 0
        };
        let operands = operands.split(ends_operand).map(str::trim).filter(|operand| !operand.is_empty());
        Self { guard, words: words.split('.').collect(), operands: operands.map(str::to_owned).collect() }
    }
}

pub struct Mutator {
    state: u64,
    seeds: Vec<&'static str>,
}

impl Mutator {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, seeds: seeds().collect() }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn word(&mut self, list: &'static str) -> &'static str {
        self.pick(&list.split_whitespace().collect::<Vec<_>>())
    }

    fn seed(&mut self) -> Parts {
        let index = self.below(self.seeds.len());
        Parts::of(self.seeds[index])
    }

    /// A seed with one change. Some changes do not apply to some seeds, and leave them as they were.
    pub fn mutant(&mut self) -> (Header, String) {
        let Parts { mut guard, mut words, mut operands } = self.seed();
        let mut header = NEWEST;
        let register = |word: &str| TYPES.iter().find(|(ty, _)| *ty == word).map(|(_, register)| *register);
        let types: Vec<usize> = (1..words.len()).filter(|&index| register(words[index]).is_some()).collect();
        let modifier = 1 + self.below(words.len().max(2) - 1);
        let operand = self.below(operands.len().max(1));
        match self.below(20) {
            change @ 0..=4 if !types.is_empty() => {
                let (index, (ty, new)) = (self.pick(&types), self.pick(&TYPES));
                let old = register(std::mem::replace(&mut words[index], ty)).unwrap();
                // Mostly the registers follow the type, so that the type alone is on trial.
                for text in operands.iter_mut().filter(|text| change > 0 && !text.starts_with('[')) {
                    *text = text.replace(old, new);
                }
            }
            5..=7 => words.insert(types.first().copied().unwrap_or(words.len()), self.word(MODIFIERS)),
            8 if words.len() > 1 => drop(words.remove(modifier)),
            9 if words.len() > 1 => words[modifier] = self.word(MODIFIERS),
            10 => words[0] = self.seed().words[0],
            11..=14 if !operands.is_empty() => operands[operand] = self.word(OPERANDS).to_owned(),
            15 => match self.below(4) {
                0 => guard = self.word("@%p1 @!%p1 @%r1 @%missing"),
                1 => operands.push(self.word(OPERANDS).to_owned()),
                2 => operands.reverse(),
                _ => drop(operands.pop()),
            },
            _ => header = self.pick(&OLDER),
        }
        (header, format!("{guard} {} {}", words.join("."), operands.join(", ")).trim().to_owned())
    }
}
