//! From the lines of `forms.txt` to kernels that store every output of every form.

use super::values::{self, LANES};
use crate::foreign::lint::judges;
use std::{collections::BTreeSet, fmt::Write, ops::Range};

pub const WORKGROUP: usize = 256;
const MAX_INPUTS: usize = 140;
/// Where in shared memory a form's last matrix starts, and where it ends. An earlier one comes before it.
const LAST_MATRIX: Range<usize> = 12 << 10..44 << 10;

pub struct Form {
    pub text: String,
    /// What follows `~`.
    pub bound: Option<&'static str>,
    /// The first type that it names.
    pub ty: String,
    /// How many rows of lanes it stores.
    pub outputs: usize,
}

/// Forms side by side in one kernel, a line for each.
#[derive(Default)]
pub struct Kernel {
    pub forms: Vec<Form>,
    /// The type and position of each row of the input.
    inputs: Vec<(String, usize)>,
    body: String,
}

fn expand(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('<') else { return vec![line.into()] };
    let (choices, after) = rest.split_once('>').unwrap();
    choices.split('|').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

/// Every form that is valid PTX, a few dozen to a kernel.
pub fn kernels() -> Vec<Kernel> {
    let lines = include_str!("forms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut seen = BTreeSet::new();
    let mut candidates = Vec::new();
    for line in lines {
        let (pattern, bound) = line.split_once(" ~ ").map_or((line, None), |(pattern, bound)| (pattern, Some(bound)));
        let new = expand(pattern).into_iter().filter(|text| seen.insert(text.clone()));
        candidates.extend(new.map(|text| (line, text, bound)));
    }
    let kernel = |forms: &[(&str, String, Option<&'static str>)]| {
        let mut kernel = Kernel::default();
        forms.iter().for_each(|(_, text, bound)| kernel.add(text, *bound));
        kernel
    };
    let refused: BTreeSet<usize> = judges::lint(&kernel(&candidates).ptx()).iter().map(|(line, _)| line - 2).collect();
    let lines: BTreeSet<&str> = candidates.iter().map(|form| form.0).collect();
    let valid: Vec<_> = (0..).zip(candidates).filter(|(index, _)| !refused.contains(index)).map(|(_, f)| f).collect();
    let barren: Vec<_> = lines.iter().filter(|&&line| valid.iter().all(|form| form.0 != line)).collect();
    assert!(barren.is_empty(), "these lines have no valid form: {barren:#?}");
    valid.chunks(40).map(kernel).collect()
}

/// The code around one form.
#[derive(Default)]
struct Harness {
    before: String,
    after: String,
    inputs: usize,
    outputs: usize,
}

impl Harness {
    fn output(&mut self, (name, bits): (String, u32)) -> String {
        self.after += &match bits {
            1 => format!("selp.b64 %r64_0, 1, 0, {name}; "),
            _ => format!("cvt.u64.u{bits} %r64_0, {name}; "),
        };
        write!(self.after, "st.b64 [%out+{}], %r64_0; ", self.outputs * LANES * 8).unwrap();
        self.outputs += 1;
        name
    }
}

fn register(ty: &str, number: usize) -> (String, u32) {
    match values::width(ty).unwrap() {
        1 => (format!("%p{number}"), 1),
        bits => (format!("%r{}_{number}", bits.max(16)), bits.max(16)),
    }
}

impl Kernel {
    fn add(&mut self, text: &str, bound: Option<&'static str>) {
        let spelling = text.split(' ').find(|word| !word.contains("fence")).unwrap();
        let types: Vec<&str> = spelling.split('.').filter(|word| values::width(word).is_some()).collect();
        let (mut harness, mut code) = (Harness::default(), text.replace('@', types[0]));
        for slot in ["global", "shared", "cta", "tile"].into_iter().filter(|slot| text.contains(&format!("[{slot}]"))) {
            code = code.replace(&format!("[{slot}]"), &format!("[%{slot}]"));
            let is_update = ["atom", "red", "cp.reduce"].iter().any(|it| spelling.starts_with(it));
            self.surround(&mut harness, slot, if is_update && types[0] != "b128" { types[0] } else { "b64" });
        }
        while let Some((before, rest)) = code.split_once('&') {
            let (matrix, after) = rest.split_once(',').unwrap();
            code = format!("{before}{},{after}", self.matrix(&mut harness, matrix, !after.contains('&')));
        }
        while let Some(start) = code.find(['$', '=', '+']) {
            let is_marker = |letter: char| letter.is_ascii_alphanumeric() || letter == '*';
            let end = code[start + 1..].find(|letter| !is_marker(letter)).map_or(code.len(), |len| start + 1 + len);
            let (ty, count) = code[start + 1..end].split_once('*').unwrap_or((&code[start + 1..end], "1"));
            let ty = ty.parse::<usize>().map_or(ty, |number| types[number - 1]);
            let operand = |_| match code.as_bytes()[start] {
                b'$' => self.input(&mut harness, ty),
                b'=' => harness.output(register(ty, MAX_INPUTS + harness.outputs)),
                _ => {
                    self.input(&mut harness, ty);
                    harness.output(register(ty, 1 + harness.inputs))
                }
            };
            let operands: Vec<String> = (0..count.parse::<usize>().unwrap()).map(operand).collect();
            code.replace_range(start..end, &operands.join(", "));
        }
        let Harness { before, after, outputs, .. } = harness;
        writeln!(self.body, "{before}{code}; {after}add.u64 %out, %out, {};", outputs * LANES * 8).unwrap();
        self.forms.push(Form { text: text.into(), bound, ty: types[0].into(), outputs });
    }

    /// Fills a thread's 16 bytes with one value of type `ty` over and over, and reads them back at the end.
    fn surround(&mut self, harness: &mut Harness, slot: &str, ty: &str) {
        let slot = if slot == "global" { slot } else { "shared" };
        let bits = values::width(ty).unwrap();
        harness.before += "bar.sync 0; ";
        let value = self.input(harness, ty);
        for offset in (0..16).step_by(bits as usize / 8) {
            write!(harness.before, "st.b{bits} [%{slot}+{offset}], {value}; ").unwrap();
        }
        harness.before += "bar.sync 0; ";
        harness.after += "bar.sync 0; ld.v2.b64 {%r64_0, %r64_1}, ";
        let [first, second] = [0, 1].map(|more| (harness.outputs + more) * LANES * 8);
        write!(harness.after, "[%{slot}]; st.b64 [%out+{first}], %r64_0; st.b64 [%out+{second}], %r64_1; ").unwrap();
        harness.outputs += 2;
    }

    /// Fills a part of shared memory with the workgroup's inputs, in a scrambled order, and gives its descriptor.
    fn matrix(&mut self, harness: &mut Harness, described: &str, is_last: bool) -> String {
        let (ty, numbers) = described.split_once('/').unwrap();
        let numbers = numbers.split('/').map(|it| it.parse::<u64>().unwrap()).chain([0, 0]);
        let [swizzle, stride, leading, start, base_offset, ..] = Vec::from_iter(numbers)[..] else {
            panic!("{described}")
        };
        let Range { start: first, end } = if is_last { LAST_MATRIX } else { 0..LAST_MATRIX.start };
        let (row, name) = (self.row(ty, 2 + usize::from(is_last)), format!("%descriptor{}", u8::from(is_last)));
        let mode = [0, 128, 64, 32].iter().position(|&it| it == swizzle).unwrap() as u64;
        let bits =
            mode << 62 | base_offset << 49 | stride >> 4 << 32 | leading >> 4 << 16 | (first as u64 + start) >> 4;
        write!(
            harness.before,
            "bar.sync 0; {{ mov.u32 %r32_0, %tid.x; mad.lo.u32 %r32_0, %r32_0, 4, {first}; \
             FILL: mul.lo.u32 %r32_1, %r32_0, %r32_0; mul.lo.u32 %r32_1, %r32_1, 0x9e3779b1; shr.u32 %r32_1, %r32_1, 24; \
             mad.wide.u32 %r64_0, %r32_1, 8, %of_group; ld.global.b32 %r32_1, [%r64_0+{row}]; \
             add.u32 %word, %matrices, %r32_0; st.shared.b32 [%word], %r32_1; \
             add.u32 %r32_0, %r32_0, {}; setp.lt.u32 %p0, %r32_0, {end}; @%p0 bra FILL; }} fence.proxy.async; bar.sync 0; \
             shr.u32 %word, %matrices, 4; cvt.u64.u32 {name}, %word; add.u64 {name}, {name}, {bits:#x}; ",
            4 * WORKGROUP
        )
        .unwrap();
        name
    }

    /// Its offset in the input.
    fn row(&mut self, ty: &str, position: usize) -> usize {
        let key = (ty.to_owned(), position);
        if !self.inputs.contains(&key) {
            self.inputs.push(key.clone());
        }
        self.inputs.iter().position(|known| *known == key).unwrap() * LANES * 8
    }

    fn input(&mut self, harness: &mut Harness, ty: &str) -> String {
        let offset = self.row(ty, harness.inputs);
        let (name, bits) = register(ty, 2 + harness.inputs);
        harness.before += &match bits {
            1 => format!("ld.global.b32 %r32_0, [%in+{offset}]; setp.ne.b32 {name}, %r32_0, 0; "),
            _ => format!("ld.global.b{bits} {name}, [%in+{offset}]; "),
        };
        harness.inputs += 1;
        name
    }

    pub fn input_data(&self) -> Vec<u64> {
        let row = |(ty, position): &(String, usize)| {
            Vec::from_iter((0..LANES).map(|lane| values::operand(ty, *position, lane)))
        };
        self.inputs.iter().flat_map(row).collect()
    }

    pub fn ptx(&self) -> String {
        format!(
            ".version 8.7 .target sm_90a .address_size 64 \
             .visible .entry forms(.param .u64 in, .param .u64 out, .param .u64 scratch) {{ \
             .reg .pred %p<160>; .reg .b16 %r16_<160>; .reg .b32 %r32_<160>; .reg .b64 %r64_<160>; .reg .b128 %wide<3>; \
             .reg .b32 %cta, %matrices, %word; .reg .b64 %of_group, %descriptor<2>; .shared .align 1024 .b8 matrices[{}]; \
             .reg .b64 %in, %out, %global, %shared, %tile; .shared .align 128 .b8 slots[{}]; \
             ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u64 %global, [scratch]; \
             mov.u32 %r32_0, %tid.x; cvta.shared.u64 %tile, slots; mad.wide.u32 %shared, %r32_0, 16, %tile; \
             mov.u32 %matrices, matrices; mov.u32 %cta, slots; mad.lo.u32 %cta, %r32_0, 16, %cta; \
             mov.u32 %r32_1, %ctaid.x; mad.wide.u32 %of_group, %r32_1, 8 * {WORKGROUP}, %in; \
             mad.lo.u32 %r32_0, %r32_1, {WORKGROUP}, %r32_0; \
             mad.wide.u32 %in, %r32_0, 8, %in; mad.wide.u32 %out, %r32_0, 8, %out; \
             mad.wide.u32 %global, %r32_0, 16, %global;\n{}ret; }}\n",
            LAST_MATRIX.end,
            WORKGROUP * 16,
            self.body
        )
    }
}
