//! Avoids copying a full sweep's 32 GiB of inputs and results between the CPU and the GPU.
//!
//! The device makes its own inputs, and sends back the last four bits of each result and a checksum of each block.
//! A result is the number nearest to its answer that ends in those bits, if the checksum agrees. If it does not, some
//! result is further off, and all are fetched.

use super::{
    inputs::{BLOCK, Inputs},
    subject::Function,
};
use crate::{
    check::{Binding, Checked, Invocation, Run},
    data::{Tensor, Type},
    ir::*,
    probe::launch_of,
};
use std::{collections::BTreeMap, sync::LazyLock};

pub(super) const CHECKSUMS: &str = "sweep checksums";
pub(super) const LOW_BITS: &str = "sweep endings";
const LANES_IN_A_WORD: usize = 8;
const MIXERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// A checksum is the sum of each result times its lane's weight. They are odd, so one wrong lane always shows.
static WEIGHTS: LazyLock<Vec<u64>> = LazyLock::new(|| {
    let weight = |lane: u64| lane.wrapping_mul(MIXERS[0]);
    (0..BLOCK).map(|lane| (weight(lane + 1) ^ weight(lane + 1) >> 32).wrapping_mul(MIXERS[1]) | 1).collect()
});

/// A function of whole blocks, between the kernels that feed it and pack its results.
pub(super) struct Pipeline {
    function: Function,
    feed: Invocation,
    pack: Invocation,
}

fn operand_name(operand: usize) -> String {
    format!("sweep operand {operand}")
}

impl Pipeline {
    pub fn new(function: Function, inputs: &Inputs) -> Checked<Self> {
        let kernel = |name: &str, write: &dyn Fn(&mut Editor, Operand)| -> Checked<Invocation> {
            let at = function.launch.at.clone();
            let mut editor =
                Editor::new(Signature { name: name.into(), workgroup: [256, 1, 1], params: Vec::new(), at });
            let thread = editor.define(Expr::Position(Position::Gid, 0));
            write(&mut editor, thread);
            Ok(launch_of(editor.finish()?, None))
        };
        let feed = kernel("feed", &|editor, thread| feed(editor, thread, inputs, function.result.len))?;
        let pack = kernel("pack", &|editor, thread| pack(editor, thread, &function.result))?;
        Ok(Self { function, feed, pack })
    }

    pub fn run(&self, first: u64) -> Checked<Run> {
        let step = |launch: &Invocation, name: &str, data| Invocation {
            bindings: BTreeMap::from([(name.into(), Binding::Data(data))]),
            ..launch.clone()
        };
        let blocks = self.function.result.len / BLOCK as usize;
        let steps = [
            step(&self.feed, "first", Tensor::from_bits(Type::U32, &[first])?),
            self.function.bound(|operand| Binding::Named(operand_name(operand))),
            step(&self.pack, CHECKSUMS, Tensor::tabulate(Type::U64, blocks, |_| 0)?),
        ];
        Run::new(&steps, false)
    }
}

fn feed(editor: &mut Editor, index: Operand, inputs: &Inputs, len: usize) {
    let first = editor.declare("first", Role::Scalar, Type::U32, 1);
    let first = editor.define(Expr::Param(first));
    let pattern = editor.op(Op::Add, [first, index]);
    for (operand, &ty) in inputs.types.iter().enumerate() {
        let memory = Memory::Buffer(editor.declare(operand_name(operand), Role::Output, ty, len));
        let shifted = editor.op(Op::Shr, [pattern, Operand::word(inputs.shift(operand) as usize)]);
        let bits = editor.cast(shifted, ty.unsigned());
        let value = editor.define(Expr::Bitcast(bits, ty));
        editor.push(Action::Store(Element { memory, index }, value));
    }
}

fn pack(editor: &mut Editor, thread: Operand, result: &Param) {
    let mut buffer = |name: &str, role, ty, len| Memory::Buffer(editor.declare(name, role, ty, len));
    let results = buffer(&result.name, Role::Input, result.ty, result.len);
    let low_bits = buffer(LOW_BITS, Role::Output, Type::U32, result.len / LANES_IN_A_WORD);
    let checksums = buffer(CHECKSUMS, Role::Inout, Type::U64, result.len / BLOCK as usize);
    let long = |bits| Operand::of(Type::U64, bits);
    let (first, mut word, mut sum) =
        (editor.op(Op::Mul, [thread, Operand::word(LANES_IN_A_WORD)]), Operand::word(0), long(0));
    for place in 0..LANES_IN_A_WORD {
        let index = editor.op(Op::Add, [first, Operand::word(place)]);
        let result = editor.define(Expr::Load(Element { memory: results, index }));
        let bits = editor.portable_bits(result);
        let bits = editor.cast(bits, Type::U32);
        let nibble = chain(editor, bits, [(Op::And, Operand::word(15)), (Op::Shl, Operand::word(4 * place))]);
        word = editor.op(Op::Or, [word, nibble]);

        let lane = editor.cast(index, Type::U64);
        let mixed = chain(editor, lane, [(Op::And, long(BLOCK - 1)), (Op::Add, long(1)), (Op::Mul, long(MIXERS[0]))]);
        let bits = editor.cast(bits, Type::U64);
        let to_weight = [(Op::Shr, long(32)), (Op::Xor, mixed), (Op::Mul, long(MIXERS[1])), (Op::Or, long(1))];
        let weight = chain(editor, mixed, to_weight);
        sum = chain(editor, weight, [(Op::Mul, bits), (Op::Add, sum)]);
    }
    editor.push(Action::Store(Element { memory: low_bits, index: thread }, word));
    let (sum, lane) = (editor.define(Expr::Warp(WarpOp::Reduce(Op::Add), vec![sum])), editor.define(Expr::LaneId));
    let (is_first, index) =
        (editor.op(Op::Eq, [lane, Operand::word(0)]), editor.op(Op::Div, [first, Operand::word(BLOCK as usize)]));
    editor.when(is_first, |editor| {
        _ = editor.define(Expr::Atomic(AtomicOp::Add, Element { memory: checksums, index }, vec![sum]))
    });
}

fn chain<const N: usize>(editor: &mut Editor, start: Operand, steps: [(Op, Operand); N]) -> Operand {
    steps.into_iter().fold(start, |value, (op, operand)| editor.op(op, [value, operand]))
}

/// A block of answers, packed as the device packs its results.
pub(super) struct Answers {
    pub bits: Vec<u32>,
    low_bits: Vec<u32>,
    checksum: u64,
}

impl Answers {
    pub fn new(answers: &Tensor) -> Self {
        let mut bits: Vec<u32> = match answers.ty().size() {
            4 => answers.bytes().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect(),
            _ => answers.iter().map(|answer| answer.bits as u32).collect(),
        };
        let (magnitude, infinity, nan) = answers.ty().format().map_or((0, 0, 0), |format| {
            (format.sign() as u32 - 1, format.infinity() as u32, format.quiet_nan() as u32)
        });
        let mut checksum = 0u64;
        let pack = |(lanes, weights): (&mut [u32; LANES_IN_A_WORD], &[u64; LANES_IN_A_WORD])| {
            let mut word = 0;
            for (lane, weight) in lanes.iter_mut().zip(weights) {
                *lane = if *lane & magnitude > infinity { nan } else { *lane };
                word = word >> 4 | *lane << 28;
                checksum = checksum.wrapping_add(weight.wrapping_mul(u64::from(*lane)));
            }
            word
        };
        let low_bits = bits.as_chunks_mut().0.iter_mut().zip(WEIGHTS.as_chunks().0).map(pack).collect();
        Self { bits, low_bits, checksum }
    }

    /// The lanes whose results are not their answers, with those results; `None` if the checksum says otherwise.
    /// `low_bits` are the block's, or empty if no result should differ.
    pub fn differences(&self, low_bits: &[[u8; 4]], checksum: u64) -> Option<Vec<(usize, u32)>> {
        let (mut differences, mut sum) = (Vec::new(), self.checksum);
        for (word, (&theirs, &ours)) in low_bits.iter().zip(&self.low_bits).enumerate() {
            let (theirs, mut unlike) = (u32::from_le_bytes(theirs), u32::from_le_bytes(theirs) ^ ours);
            while unlike != 0 {
                let shift = unlike.trailing_zeros() & !3;
                unlike &= !(15 << shift);
                let lane = word * LANES_IN_A_WORD + shift as usize / 4;
                let want = self.bits[lane];
                let got = want.wrapping_add_signed(((theirs >> shift).wrapping_sub(want) << 28) as i32 >> 28);
                sum = sum.wrapping_add(WEIGHTS[lane].wrapping_mul(u64::from(got).wrapping_sub(want.into())));
                differences.push((lane, got));
            }
        }
        (sum == checksum).then_some(differences)
    }

    pub fn words(&self) -> usize {
        self.low_bits.len()
    }
}
