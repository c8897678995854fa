//! Gives each of a function's local arrays its own bounds.
//!
//! NVIDIA's compiler lays them end to end in one variable, the frame. It takes each array's address by adding a constant
//! to the frame's, and never folds an index into that constant. So those constants are where the arrays start.
//!
//! Padding may follow an array. It is taken off if the source tells the array's size: the lines that access it name a
//! variable that fits there, and each larger one that would fit too has been found elsewhere.

use super::dataflow::{Dataflow, Value};
use crate::{
    lanes::Space,
    ptx::{
        emulator::{
            address,
            code::{Address, Array, Compute, Fixed, Op, Program, Reg},
            semantics::Operation,
        },
        isa::{Family, Opcode},
    },
};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, ops::Range};

/// An array is aligned to at most this many bytes, so less padding than that comes before it.
const MAX_ALIGNMENT: usize = 16;
const MAX_ARRAYS: usize = 64;
const UNNAMED: &str = "a local array";
/// The sine and its kin reduce large arguments in arrays that no source declares: the table that each reads, and its bytes.
const MATH_LIBRARY_ARRAYS: [(&str, usize); 2] = [("__cudart_i2opi_f", 28), ("__cudart_i2opi_d", 40)];

/// A variable that the source keeps in local memory, or a part of one.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalVariable {
    pub name: String,
    pub bytes: usize,
}

impl LocalVariable {
    /// The name of the variable that it is, or is a part of.
    fn root(&self) -> Option<&str> {
        words(&self.name).next()
    }
}

/// A step that uses the frame's address.
enum Use {
    /// It takes the address at this offset, with the window of generic addresses added or not.
    Address(usize, u64),
    /// It loads or stores at this offset, with this alignment.
    Access(usize, usize),
}

pub fn split_frames(program: &mut Program, declared: &[LocalVariable]) {
    for index in 0..program.functions.len() {
        let Some(function) = &program.functions[index] else { continue };
        let [(frame, Array { label, len })] = &function.locals[..] else { continue };
        let steps = function.start
            ..function.start + program.steps[function.start..].iter().take_while(|it| it.function == index).count();
        let (len, uses) = (*len, uses(program, steps, *frame).filter(|_| label == Array::FRAME).unwrap_or_default());
        let taken =
            uses.iter().filter_map(|(_, it)| if let Use::Address(offset, _) = it { Some(*offset) } else { None });
        let starts = taken.chain([0]).sorted().dedup().collect_vec();
        if !uses.is_empty() && starts.len() <= MAX_ARRAYS && starts.iter().all(|&start| start < len) {
            split(program, index, &uses, starts.into_iter().chain([len]).tuple_windows().map(|(a, b)| a..b));
        }
    }
    if !declared.is_empty() {
        name_arrays(program, declared);
    }
}

/// `None` if the address is used in some other way.
fn uses(program: &Program, steps: Range<usize>, frame: Reg) -> Option<Vec<(usize, Use)>> {
    // `%SPL` holds the frame's local address, and `%SP` its generic one.
    let (mut windows, mut uses) = (FxHashMap::from_iter([(frame.row, 0)]), Vec::new());
    for index in steps {
        let window = |reg: &Reg| windows.get(&reg.row).copied().filter(|_| !reg.fixed);
        let has_frame = |registers: &[Reg]| registers.iter().any(|it| window(it).is_some());
        match &program.steps[index].op {
            Op::Compute(Compute { target, sources, operation, .. }) if has_frame(sources) => {
                let constant = sources.get(1).filter(|it| it.fixed).map(|it| program.fixed[it.row as usize]);
                match (operation, window(&sources[0])?, constant) {
                    (Operation::Copy, _, _) if windows.len() == 1 => _ = windows.insert(target.row, 0),
                    (&Operation::AddConstant(added), 0, _)
                        if added == address::window(Space::Local) && uses.is_empty() =>
                    {
                        windows.insert(target.row, added);
                    }
                    (
                        Operation::Instruction(Family::Integer, Opcode::Add, _),
                        window,
                        Some(Fixed::Constant(offset)),
                    ) => uses.push((index, Use::Address(offset.try_into().ok()?, window))),
                    _ => return None,
                }
            }
            Op::Store(_, values) if has_frame(values) => return None,
            Op::Call(call) if has_frame(&call.arguments) => return None,
            Op::Load(access, values) | Op::Store(access, values) if has_frame(&[access.address.base]) => {
                uses.push((index, Use::Access(access.address.offset.try_into().ok()?, access.size * values.len())))
            }
            _ => {}
        }
    }
    Some(uses)
}

fn split(program: &mut Program, function: usize, uses: &[(usize, Use)], slots: impl Iterator<Item = Range<usize>>) {
    let Some(function) = &mut program.functions[function] else { return };
    // By each slot's start: its register, and the offset in the frame at which its region starts.
    let mut bases = BTreeMap::new();
    for slot in slots {
        // A debug build keeps scalars between the arrays, and never takes their addresses.
        let alignments = uses.iter().filter_map(|(_, it)| match *it {
            Use::Access(offset, alignment) if slot.contains(&offset) && offset > slot.start => Some(alignment),
            _ => None,
        });
        let alignment = alignments.max();
        let start = slot.start - slot.start % alignment.unwrap_or(1);
        let (base, label) =
            (Reg { row: function.rows as u32, bits: 64, fixed: false }, alignment.map_or(UNNAMED, |_| Array::FRAME));
        function.rows += 1;
        function.locals.push((base, Array { label: label.into(), len: slot.end - start }));
        bases.insert(slot.start, (base, start));
    }
    // The frame's own address is still copied into `%SP`, but nothing is reached through it.
    function.locals[0].1.len = 0;
    for (step, how) in uses {
        let (Use::Address(offset, _) | Use::Access(offset, _)) = *how;
        let Some((_, &(base, start))) = bases.range(..=offset).next_back() else { continue };
        match (&mut program.steps[*step].op, how) {
            (Op::Compute(compute), &Use::Address(_, window)) => {
                let address = Operation::AddConstant(window + (offset - start) as u64);
                Compute::new(compute.target, &[base], address).into_iter().for_each(|it| *compute = it)
            }
            (Op::Load(access, _) | Op::Store(access, _), _) => {
                access.address = Address::new(base, (offset - start) as i64, Some(Space::Local))
            }
            _ => {}
        }
    }
}

fn name_arrays(program: &mut Program, declared: &[LocalVariable]) {
    let dataflow = Dataflow::new(program);
    let accesses_through = |base: Value| {
        let pointers = dataflow.derived_from(vec![base]);
        let accesses = program.steps.iter().enumerate().filter(|(index, step)| {
            matches!(&step.op, Op::Load(it, _) | Op::Store(it, _) if pointers.contains(&dataflow.value(*index, it.address.base)))
        });
        accesses.map(|(_, step)| step).collect_vec()
    };
    let undeclared = MATH_LIBRARY_ARRAYS.into_iter().filter_map(|(table, bytes)| {
        let own = program.variables.iter().position(|variable| variable.name == table).map(address::of_variable);
        let start = own.or_else(|| Some(program.linked_variables.iter().find(|(name, _)| name == table)?.1))?;
        let row = program.fixed.iter().position(|fixed| *fixed == Fixed::Constant(start))?;
        (!accesses_through(Value::Fixed(row as u32)).is_empty()).then_some(bytes)
    });
    let undeclared = undeclared.collect_vec();
    let mut named = Vec::new();
    for (index, function) in program.functions.iter().enumerate() {
        let arrays = function.iter().flat_map(|function| function.locals.iter().enumerate());
        for (place, (base, array)) in arrays.filter(|(_, (_, array))| array.label == UNNAMED) {
            let places = accesses_through(Value::Register(index, base.row))
                .into_iter()
                .map(|step| &program.places[step.site.0 as usize])
                .unique_by(|at| (&at.source.path, at.line));
            let lines =
                places.filter_map(|at| at.source.text.lines().nth((at.line as usize).checked_sub(1)?)).collect_vec();
            let fits = |bytes: usize| bytes <= array.len && bytes + MAX_ALIGNMENT > array.len;
            let mentions = |it: &LocalVariable| {
                lines.iter().filter(|line| words(line).any(|word| Some(word) == it.root())).count()
            };
            let likeliest = declared
                .iter()
                .filter(|it| fits(it.bytes) && mentions(it) > 0)
                .max_set_by_key(|it| (mentions(it), it.bytes));
            if let Some(&variable) = likeliest.first() {
                named.push((index, place, variable, likeliest.iter().map(|it| it.root()).all_equal()));
            }
        }
    }
    let is_found = |it: &LocalVariable| named.iter().any(|&(.., found, is_one)| is_one && found == it);
    let unplaced = declared.iter().filter(|it| !is_found(it)).map(|it| it.bytes).chain(undeclared).collect_vec();
    for (function, place, variable, is_one) in named {
        let Some(function) = &mut program.functions[function] else { continue };
        let array = &mut function.locals[place].1;
        if is_one {
            array.label = variable.name.as_str().into();
        }
        if !unplaced.iter().any(|&bytes| bytes > variable.bytes && bytes <= array.len) {
            array.len = variable.bytes;
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}
