//! Calls every script function with arguments of every sort. Any error will do, but no panic and no hang.
//!
//! `FUZZ_SECONDS=1200 cargo test script_fuzz` goes on for that long, with new seeds.

use crate::common::{Project, ROOT, fuzz_setting};
use std::{
    fs,
    time::{Duration, Instant},
};

const TESTS: usize = 100;
const VALUES: &str = r#"0 ¦ 1 ¦ 2 ¦ 3 ¦ 4 ¦ 32 ¦ 33 ¦ -1 ¦ 1025 ¦ 4294967295 ¦ 4294967296 ¦ 9223372036854775807 ¦ 0x8000000000000000
    ¦ 0.0 ¦ 1.5 ¦ -1e308 ¦ 0.0/0.0 ¦ 1.0/0.0 ¦ true ¦ () ¦ "" ¦ "add" ¦ "out" ¦ "x" ¦ "é\x00" ¦ "emulator" ¦ "race" ¦ "t.csv" ¦ "t.npy" ¦ 'c'
    ¦ U32 ¦ U32 ¦ F32 ¦ F16 ¦ BF16 ¦ BOOL ¦ I8 ¦ U64 ¦ F64 ¦ u32(1) ¦ f32(0.5) ¦ i64(-1) ¦ 0..4 ¦ 4..0 ¦ -1..=9223372036854775807
    ¦ t ¦ t ¦ t ¦ f ¦ zeros(U8, 0) ¦ zeros(BOOL, 3) ¦ k ¦ run ¦ run ¦ r ¦ h ¦ [] ¦ #{} ¦ || 1 ¦ |a| a ¦ |a, b| a"#;
const IN_A_KERNEL: &str = "i ¦ i ¦ i ¦ x ¦ out ¦ tile ¦ x[i] ¦ i < 2 ¦ cast(i, F32) ¦ cast(i, F16) ¦ cast(i, I64) ¦ 0..i ¦ || { out[i] = 1; }";
const KEYS: &str = "workgroup ftz grid shared_bytes cooperative globals ulp abs rel expect oracle ranges paths sample unordered shape x out name type decimal";
const OPERATORS: [&str; 12] = ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "==", "<"];
const PRELUDE: &str = r#"
fn scripted(body) { kernel("k", #{ workgroup: 4 }, || {
    let x = input("x", U32, 4); let out = output("out", U32, 4); out[gid()] = 0; body.call(gid(), x, out, shared_array(F16, 256));
}) }
let t = iota(U32, 4); let f = iota(F32, 16); let k = scripted(|i, x, out, tile| 0); let run = launch(k, #{ x: t });
"#;

struct Generator {
    state: u64,
    /// Each with its number of parameters.
    functions: Vec<(String, usize)>,
}

impl Generator {
    /// The functions are those that the reference page lists.
    fn new() -> Self {
        let page = fs::read_to_string(format!("{ROOT}/docs/reference/functions.md")).unwrap();
        let function = |usage: &str| {
            let (name, parameters) = usage.split_once('(')?;
            let is_ours = name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c))
                && (!name.contains("::") || name.starts_with("corpus::"));
            is_ours
                .then(|| (name.to_owned(), if parameters.starts_with(')') { 0 } else { parameters.split(',').count() }))
        };
        let functions: Vec<_> =
            page.split('`').skip(1).step_by(2).filter_map(function).filter(|(name, _)| !name.is_empty()).collect();
        assert!(functions.len() > 100);
        Self { state: 0, functions }
    }

    fn below(&mut self, count: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % count
    }

    fn one_of(&mut self, list: &str, separator: char) -> String {
        let items: Vec<&str> = list.split(separator).map(str::trim).collect();
        items[self.below(items.len())].into()
    }

    fn value(&mut self, depth: usize, in_kernel: bool) -> String {
        let choice = if depth == 0 { 0 } else { self.below(16) };
        let mut part = || self.value(depth - 1, in_kernel);
        match choice {
            9 => format!("[{}]", part()),
            10 => format!("[{}, {}]", part(), part()),
            11 | 12 => format!("#{{ \"{1}\": {0} }}", part(), self.one_of(KEYS, ' ')),
            13 => format!("(({0}) {2} ({1}))", part(), part(), OPERATORS[self.below(OPERATORS.len())]),
            14 | 15 => self.call(depth - 1, in_kernel),
            _ if in_kernel && self.below(3) > 0 => self.one_of(IN_A_KERNEL, '¦'),
            _ => self.one_of(VALUES, '¦'),
        }
    }

    fn call(&mut self, depth: usize, in_kernel: bool) -> String {
        let index = self.below(self.functions.len() + 40);
        // Those that take the most apart get more than their share, with a first argument that suits.
        let favoured = [
            ("check", "run, "),
            ("launch", "k, #{ x: t }, "),
            ("elementwise", "\"add\", [t, t], "),
            ("read", "r, h, "),
        ];
        let Some((name, count)) = self.functions.get(index).cloned() else {
            let (name, first) = favoured[index % favoured.len()];
            let last = if name == "read" {
                format!("[[{}, 4]]", self.value(0, false))
            } else {
                format!("#{{ \"{}\": {} }}", self.one_of(KEYS, ' '), self.value(2, false))
            };
            return format!("check({name}({first}{last}))");
        };
        let count = count - usize::from(count > 0 && self.below(4) == 0);
        format!("{name}({})", (0..count).map(|_| self.value(depth, in_kernel)).collect::<Vec<_>>().join(", "))
    }

    /// Most calls are mistakes, so each test tries many, and keeps in its kernel those that are not.
    fn suite(&mut self, seed: u64, tests: usize) -> String {
        self.state = seed;
        let test = |index: usize| {
            let in_kernel = index.is_multiple_of(2);
            let attempts: String =
                (0..20).map(|_| format!("try {{ {}; }} catch {{}} ", self.call(2, in_kernel))).collect();
            let body = if in_kernel {
                format!("check(launch(scripted(|i, x, out, tile| {{ {attempts} }}), #{{ x: t }}));")
            } else {
                attempts
            };
            format!("test(\"{index}\", || {{ let r = resident(); let h = r.upload(t); {body} }});\n")
        };
        [PRELUDE.into()].into_iter().chain((0..tests).map(test)).collect()
    }
}

#[test]
fn no_call_panics_or_hangs() {
    let seconds = fuzz_setting("FUZZ_SECONDS", 0);
    let (started, mut generator) = (Instant::now(), Generator::new());
    let mut seed = 0;
    while seed < 15 || started.elapsed() < Duration::from_secs(seconds) {
        let suite = generator.suite(seed, TESTS);
        let report = Project::of(&suite).run(&[
            "run",
            "-j1",
            "--paths",
            "emulator",
            "--timeout",
            "3",
            "--limit",
            "memory=1GB",
            "--limit",
            "tensor=16MB",
        ]);
        assert_eq!(report.all("test").len(), TESTS, "seed {seed}: {}", report.text);
        for test in report.all("test") {
            let script = suite.lines().find(|line| line.starts_with(&format!("test({},", test["name"]))).unwrap();
            assert!(!test["findings"].to_string().contains("has a bug"), "seed {seed}: {}\n{script}", test["findings"]);
        }
        seed += 1;
    }
    println!("{} calls", seed * TESTS as u64 * 20);
}
