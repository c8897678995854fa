//! The mutations of an instruction in a `.ptx` file.

use super::scripted::changed;
use crate::{
    data::{Scalar, Type},
    ptx::{
        Draft, Instruction, Operand,
        isa::{
            Effect, Modifier as M,
            Opcode::{self, *},
            StateSpace,
        },
        syntax::Literal,
    },
};

const OPCODES: [(Opcode, Opcode); 10] = [
    (Add, Sub),
    (Sub, Add),
    (Mul, Add),
    (Div, Mul),
    (Rem, Div),
    (Min, Max),
    (Max, Min),
    (And, Or),
    (Or, And),
    (Xor, Or),
];
/// Each is swapped for the other of its pair.
#[rustfmt::skip]
const RELATIONS: [[M; 2]; 8] = [
    [M::Lt, M::Le], [M::Gt, M::Ge], [M::Eq, M::Ne], [M::Lo, M::Ls], [M::Hi, M::Hs],
    [M::Ltu, M::Leu], [M::Gtu, M::Geu], [M::Equ, M::Neu],
];
const UNARY: [Opcode; 14] = [Neg, Abs, Not, Sqrt, Rsqrt, Rcp, Ex2, Lg2, Sin, Cos, Tanh, Popc, Clz, Brev];
const WITH_CONSTANTS: [Opcode; 19] =
    [Add, Sub, Mul, Mad, Fma, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr, Mov, Selp, Setp, Atom, Red];

/// The instructions of a compiled function, less those that a compiler adds for addresses and loops.
pub(super) fn less_bookkeeping(body: &[Instruction]) -> Vec<&Instruction> {
    let loads = body.iter().filter(|it| it.opcode == Ld && it.is_in(StateSpace::Param));
    let params = Vec::from_iter(loads.filter_map(|load| load.symbols().next()));
    let is_the_users = |it: &&Instruction| match it.opcode {
        St | Red | Atom | Shfl => true,
        Mov => false,
        // A bound that the caller gives. Unrolling compares those with constants.
        Setp if it.symbols().any(|symbol| params.contains(&symbol)) => {
            !it.operands.iter().any(|operand| matches!(operand, Operand::Number(Literal::Int(_))))
        }
        _ => it.ty().is_some_and(|ty| !ty.is_integral()) || it.effect == Effect::Barrier,
    };
    body.iter().filter(is_the_users).collect()
}

/// What each mutation is, and the text that takes the instruction's place. Some may not be valid PTX.
pub(super) fn faults(instruction: &Instruction, old: &Draft) -> Vec<(String, String)> {
    let (opcode, spelling, has) = (instruction.opcode, old.spelling(), |modifier| instruction.has(modifier));
    let [ty, bits] =
        [instruction.ty(), instruction.ty().map(|ty| ty.untyped())].map(|ty| ty.map_or(M::Unknown, M::from));
    let becomes = |new: Draft| (format!("`{spelling}` becomes `{}`", new.spelling()), new.to_string());
    let dropped = |text: String| (format!("`{spelling}` is dropped"), text);
    let mov = |ty: M, operands: [&str; 2]| old.spelled(Mov, [ty]).with_operands(operands).to_string();
    let is_ordering =
        opcode == Setp && instruction.ty().is_some_and(|ty| ty.is_integral()) && !has(M::Eq) && !has(M::Ne);

    let mut faults = Vec::new();
    match (opcode, &Vec::from_iter(old.operands.iter().map(String::as_str))[..]) {
        _ if instruction.is_in(StateSpace::Param) => return faults,
        (Setp, operands) => {
            let swapped = |word: &M| {
                RELATIONS
                    .iter()
                    .find(|pair| pair.contains(word))
                    .map_or(*word, |pair| pair[usize::from(pair[0] == *word)])
            };
            let new = old.spelled(Setp, old.modifiers.iter().map(swapped));
            faults.extend((new.modifiers != old.modifiers).then(|| becomes(new)));
            if let (true, &[to, left, bound]) = (is_ordering, operands) {
                let (way, by) =
                    if [M::Lt, M::Ge, M::Lo, M::Hs].into_iter().any(has) { ("less", Sub) } else { ("more", Add) };
                let compared = old.with_operands([to, left, "%moved_bound"]);
                let text = format!("{{ .reg .{ty} %moved_bound; {by}.{ty} %moved_bound, {bound}, 1; {compared} }}");
                faults.push((format!("the right side of `{spelling}` is one {way}"), text));
            }
        }
        (Shl, _) => faults.push(becomes(old.spelled(Shr, [ty]))),
        (Shr, _) => faults.push(becomes(old.spelled(Shl, [bits]))),
        (Fma | Mad, &[to, a, b, _]) => {
            let product = old.spelled(Mul, old.modifiers.clone()).with_operands([to, a, b]);
            faults.push((format!("`{spelling}` loses its addend"), product.to_string()));
        }
        (Selp, &[to, a, b, condition]) => {
            faults.push((
                format!("the sides of `{spelling}` are swapped"),
                old.with_operands([to, b, a, condition]).to_string(),
            ));
        }
        _ if instruction.effect == Effect::Barrier && !has(M::Red) => faults.push(dropped(String::new())),
        (St | Red, _) => faults.push(dropped(String::new())),
        (Atom, &[to, ..]) => faults.push(dropped(mov(bits, [to, "0"]))),
        (Shfl, &[to, from, ..]) => faults.push(dropped(match to.split_once('|') {
            Some((to, is_in_range)) => mov(bits, [to, from]) + mov(M::Pred, [is_in_range, "1"]).as_str(),
            None => mov(bits, [to, from]),
        })),
        (_, &[to, from]) if UNARY.contains(&opcode) => faults.push(dropped(mov(bits, [to, from]))),
        _ => {
            faults.extend(OPCODES.iter().find(|(from, _)| *from == opcode).map(|&(_, other)| {
                becomes(old.spelled(
                    other,
                    old.modifiers.iter().copied().filter(|it| ![M::Lo, M::Approx, M::Full].contains(it)),
                ))
            }))
        }
    }

    for (place, operand) in instruction.operands.iter().enumerate() {
        let constant = match *operand {
            _ if !WITH_CONSTANTS.contains(&opcode) || is_ordering || ty == M::Pred => continue,
            Operand::Number(Literal::Int(int)) => Scalar::from_bits(Type::I64, int as u64),
            Operand::Number(Literal::Single(bits)) => Scalar::from_bits(Type::F32, bits.into()),
            Operand::Number(Literal::Double(bits)) => Scalar::from_bits(Type::F64, bits),
            _ => continue,
        };
        let (Some((how, other)), mut new) = (changed(constant), old.clone()) else { continue };
        let literal = match other.ty {
            Type::F32 => Literal::Single(other.bits as u32),
            Type::F64 => Literal::Double(other.bits),
            _ => Literal::Int(other.bits as i64),
        };
        new.operands[place] = literal.to_string();
        faults.push((format!("the constant in operand {place} of `{spelling}` is {how}"), new.to_string()));
    }
    faults
}
