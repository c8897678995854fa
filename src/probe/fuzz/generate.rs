//! Random programs that have one right answer: free of races, of accesses out of bounds, and of
//! anything that depends on the order of threads or on a NaN's payload.
//!
//! This file holds the kernel's outline and its control flow. `values` and `cooperative` write the other statements.

use super::Repertoire;
use crate::{
    base::Source,
    check::{Binding, Case, Checked, Expectations, Failure, Invocation},
    data::{Rng, Type},
    ir::*,
    lanes::WARP,
    probe::launch_of,
};
use std::collections::BTreeMap;

const WORKGROUPS: [[u32; 3]; 12] = [
    [1, 1, 1],
    [7, 1, 1],
    [32, 1, 1],
    [32, 1, 1],
    [33, 1, 1],
    [64, 1, 1],
    [64, 1, 1],
    [95, 1, 1],
    [128, 1, 1],
    [8, 4, 1],
    [5, 3, 3],
    [4, 4, 4],
];
const GRIDS: [[u32; 3]; 8] = [[1, 1, 1], [1, 1, 1], [1, 1, 1], [2, 1, 1], [2, 1, 1], [3, 1, 1], [1, 2, 1], [2, 1, 2]];
const MAX_DEPTH: usize = 4;
/// At a statement that keeps to the repertoire.
const MAX_ATTEMPTS: usize = 50;

/// Among which threads control flow is known to be uniform. A barrier needs at least the workgroup.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Uniformity {
    Divergent,
    Workgroup,
    Grid,
}

/// Where in the control flow a statement is being written.
#[derive(Clone, Copy)]
pub(super) struct Nesting {
    pub uniformity: Uniformity,
    /// In a loop that threads leave one by one.
    may_break: bool,
    depth: usize,
}

/// What the statements here can use. A block takes its own additions away as it ends.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub values: Vec<Value>,
    pub variables: Vec<Value>,
    /// No thread writes these while they are in scope.
    pub readable: Vec<Memory>,
    /// Any thread may update these, each with its one operation that commutes.
    pub contended: Vec<(Memory, AtomicOp)>,
}

pub(super) struct Generator {
    pub rng: Rng,
    pub editor: Editor,
    pub bindings: BTreeMap<String, Binding>,
    pub grid: [u32; 3],
    /// In the grid, and in the workgroup.
    pub thread: Operand,
    pub local_thread: Operand,
    /// Few, so that operations feed each other.
    pub types: Vec<Type>,
    pub scope: Scope,
    /// Values that nothing has read yet. They are stored as their block ends, so that every one counts.
    pub unread: Vec<Value>,
    /// The one operation with an error bound, if the program has any. Nothing computes with its results.
    pub approximate: Option<(Op, Type)>,
    pub statements_left: usize,
    pub repertoire: Repertoire,
    /// Those of the repertoire.
    pub all_types: Vec<Type>,
}

pub fn generate(seed: u64, number: u64, repertoire: &Repertoire) -> Checked<Case> {
    let is_usable = |ty: &Type| ["load", "store"].iter().all(|name| repertoire.has(name, &[*ty]));
    let all_types = Vec::from_iter(Type::SCRIPTED.iter().copied().filter(is_usable));
    if !all_types.contains(&Type::U32) {
        return Err(Failure::mistake(
            "every random program loads and stores u32",
            "avoid less, or declare those in the back end",
        ));
    }
    let mut rng = Rng::named(seed, &format!("program {number}"));
    let at = Source::new("fuzz", "").at(1, 0);
    let mut pick = |choices: &[[u32; 3]]| choices[rng.bits() as usize % choices.len()];
    let (workgroup, grid) = (pick(&WORKGROUPS), pick(&GRIDS));
    let mut editor = Editor::new(Signature { name: "fuzz".into(), workgroup, params: Vec::new(), at: at.clone() });
    let (thread, local_thread) = (editor.thread(grid), editor.flat(Position::Lid, workgroup));
    let (bindings, types, scope, unread, approximate, statements_left) = Default::default();
    let mut generator = Generator {
        rng,
        editor,
        bindings,
        grid,
        thread,
        local_thread,
        types,
        scope,
        unread,
        approximate,
        statements_left,
        repertoire: repertoire.clone(),
        all_types,
    };
    generator.program();

    let Generator { editor, bindings, approximate, .. } = generator;
    let invocations = vec![Invocation { bindings, ..launch_of(editor.finish()?, Some(grid)) }];
    Ok(Case { invocations, is_sequence: false, expectations: Expectations::within_bound(approximate), at })
}

impl Generator {
    pub fn below(&mut self, count: usize) -> usize {
        (self.rng.bits() % count as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn any<T: Copy>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let choices: Vec<T> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| choices[self.below(choices.len())])
    }

    pub fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }

    pub fn workgroup_threads(&self) -> usize {
        self.editor.program.signature.threads()
    }

    pub fn threads(&self) -> usize {
        self.workgroup_threads() * self.grid.iter().product::<u32>() as usize
    }

    fn program(&mut self) {
        self.types = (0..1 + self.below(4)).flat_map(|_| self.any(self.all_types.clone())).collect();
        if self.one_in(5) {
            let ty = self.pick([Type::F16, Type::BF16, Type::F32, Type::F32, Type::F64]);
            let approximate = self.any(Op::for_type(ty).filter(|op| op.bound(ty) > 0));
            // The program's other floats are then stored as bits.
            let has_bits = |ty: &Type| !ty.is_float() || self.repertoire.has("bitcast", &[*ty, ty.unsigned()]);
            if self.all_types.contains(&ty) && self.all_types.iter().all(has_bits) {
                self.approximate = approximate.map(|op| (op, ty));
                self.types.push(ty);
            }
        }
        self.editor.program.ftz = self.types.contains(&Type::F32) && self.one_in(4);
        self.statements_left = 8 + self.below(40);
        let nesting = Nesting { uniformity: Uniformity::Grid, may_break: false, depth: 0 };
        let body = self.block(|generator| {
            while generator.statements_left > 0 {
                generator.statement(nesting);
            }
            let ty = generator.ty();
            let last = generator.value(ty);
            generator.store(last);
        });
        self.editor.program.body.extend(body);
    }

    /// What `write` writes, and then a store of each new value that is still unread.
    pub fn block(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let (scope, first) = (self.scope.clone(), self.editor.program.value_count);
        let outer = std::mem::take(&mut self.editor.program.body);
        write(self);
        let own = |value: &Value| value.id >= first;
        let changing: Vec<Value> = self.scope.variables.iter().copied().filter(own).collect();
        for value in self.unread.extract_if(.., |value| own(value)).chain(changing).collect::<Vec<_>>() {
            self.store(Operand::Value(value));
        }
        self.scope = scope;
        std::mem::replace(&mut self.editor.program.body, outer)
    }

    pub fn some_statements(&mut self, nesting: Nesting) {
        for _ in 0..1 + self.below(6) {
            self.statement(Nesting { depth: nesting.depth + 1, ..nesting });
        }
    }

    /// One that goes outside the repertoire is taken back, and another is tried.
    fn statement(&mut self, nesting: Nesting) {
        self.statements_left = self.statements_left.saturating_sub(1);
        if self.repertoire.is_whole() {
            return self.any_statement(nesting);
        }
        for attempt in 0..MAX_ATTEMPTS {
            let before = (
                self.editor.program.clone(),
                self.bindings.clone(),
                self.scope.clone(),
                self.unread.clone(),
                self.statements_left,
            );
            // Only the first may have a body, or the attempts inside it would multiply.
            self.any_statement(if attempt == 0 { nesting } else { Nesting { depth: MAX_DEPTH, ..nesting } });
            let program = &self.editor.program;
            if self.repertoire.has_all(&program.body[before.0.body.len()..], program) {
                return;
            }
            (self.editor.program, self.bindings, self.scope, self.unread, self.statements_left) = before;
        }
    }

    fn any_statement(&mut self, nesting: Nesting) {
        let may_nest = nesting.depth < MAX_DEPTH && self.statements_left > 0;
        match self.below(100) {
            0..7 if may_nest => self.branch(nesting),
            7..11 if may_nest => self.repeat(nesting),
            11..14 if may_nest && nesting.uniformity >= Uniformity::Workgroup => self.exchange(nesting),
            14..16 if may_nest && nesting.uniformity >= Uniformity::Workgroup => self.gather_in_shared(nesting),
            16..17 if nesting.uniformity >= Uniformity::Workgroup && self.workgroup_threads().is_multiple_of(WARP) => {
                self.mma()
            }
            17..22 if nesting.may_break => {
                let condition = self.condition();
                let mut then = self.block(|generator| (0..generator.below(2)).for_each(|_| generator.assignment()));
                then.push(Stmt { action: Action::Break, span: self.editor.span });
                self.editor.push(Action::If { condition, then, otherwise: Vec::new() });
            }
            22..30 => self.assignment(),
            30..36 => self.warp_operation(),
            36..39 => self.private_atomic(),
            39..42 => self.contended_atomic(),
            42..44 => self.local_array(),
            44..45 => self.assertion(),
            45..55 if self.approximate.is_some() => self.approximation(),
            _ => self.computation(),
        }
    }

    /// A number from 0 to 3, and among which threads it is the same.
    fn uniform_number(&mut self) -> (Operand, Uniformity) {
        let (number, uniformity) = if self.one_in(2) {
            (self.scalar_parameter(Type::U32), Uniformity::Grid)
        } else {
            (self.editor.flat(Position::GroupId, self.grid), Uniformity::Workgroup)
        };
        (self.editor.op(Op::And, [number, Operand::word(3)]), uniformity)
    }

    fn branch(&mut self, nesting: Nesting) {
        let (condition, uniformity) = if self.one_in(4) {
            let ((number, uniformity), other) = (self.uniform_number(), Operand::word(self.below(4)));
            (self.editor.op(Op::Ne, [number, other]), uniformity)
        } else {
            (self.condition(), Uniformity::Divergent)
        };
        let inner = Nesting { uniformity: uniformity.min(nesting.uniformity), ..nesting };
        let then = self.block(|generator| generator.some_statements(inner));
        let otherwise =
            if self.one_in(2) { self.block(|generator| generator.some_statements(inner)) } else { Vec::new() };
        self.editor.push(Action::If { condition, then, otherwise });
    }

    fn repeat(&mut self, nesting: Nesting) {
        let (rounds, uniformity) = if self.one_in(3) {
            self.uniform_number()
        } else {
            let number = self.value(Type::U32);
            (self.editor.op(Op::And, [number, Operand::word(3)]), Uniformity::Divergent)
        };
        self.variable();
        let inner = Nesting {
            uniformity: uniformity.min(nesting.uniformity),
            may_break: uniformity == Uniformity::Divergent,
            ..nesting
        };
        let counter = self.editor.variable(Expr::Copy(Operand::word(0)));
        let body = self.block(|generator| {
            let is_done = generator.editor.op(Op::Gt, [Operand::Value(counter), rounds]);
            generator.editor.when(is_done, |editor| editor.push(Action::Break));
            let next = generator.editor.op(Op::Add, [Operand::Value(counter), Operand::word(1)]);
            generator.editor.push(Action::Set(counter, next));
            generator.scope.values.push(counter);
            generator.some_statements(inner);
            generator.assignment();
        });
        self.editor.push(Action::Loop(body));
    }

    fn variable(&mut self) -> Value {
        let ty = self.ty();
        let first = self.operand(ty);
        let variable = self.editor.variable(Expr::Copy(first));
        self.scope.values.push(variable);
        self.scope.variables.push(variable);
        variable
    }

    fn assignment(&mut self) {
        let known = self.any(self.scope.variables.clone());
        let variable = known.filter(|_| !self.one_in(4)).unwrap_or_else(|| self.variable());
        let source = self.operand(variable.ty);
        let keeps_type = |op: &Op| op.info().arity == 2 && op.result(variable.ty) == variable.ty;
        let source = match self.any(Self::exact_operations(variable.ty).filter(keeps_type)) {
            Some(op) if !self.one_in(3) => self.editor.op(op, [Operand::Value(variable), source]),
            _ => source,
        };
        self.editor.push(Action::Set(variable, source));
    }

    /// One that always holds.
    fn assertion(&mut self) {
        let (a, b) = (self.value(Type::U32), self.operand(Type::U32));
        let least = self.editor.op(Op::Min, [a, b]);
        let holds = self.editor.op(Op::Le, [least, a]);
        self.editor.push(Action::Assert(holds, "the least of two is not above either".into()));
    }
}
