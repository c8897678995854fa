//! A check, seen as a function of one or two numbers and the answer to it.

use crate::{
    check::{Binding, Case, CheckContext, Checked, Failure, Invocation, LaunchOptions, Oracle, Path, Run},
    data::{Tensor, Tolerance, Type},
    ir::*,
    probe::resize::{Fit, Resize},
};

/// A launch in which each lane of the output comes from that lane of the inputs.
#[derive(Clone)]
pub(super) struct Function {
    pub launch: Invocation,
    /// Each input, and which of the sweep's operands it takes.
    pub inputs: Vec<(String, usize)>,
    pub result: Param,
}

pub(super) struct Subject {
    pub function: Function,
    /// It runs on the reference.
    pub answer: Function,
    pub operands: Vec<Tensor>,
}

fn cannot_sweep<T>(why: impl std::fmt::Display, fix: &str) -> Checked<T> {
    Err(Failure::mistake(format!("this check cannot be swept: {why}"), fix))
}

/// Each input's name and contents.
fn given(launch: &Invocation) -> impl Iterator<Item = (&String, &Tensor)> {
    let inputs = launch.kernel.signature().params.iter().filter(|param| param.role == Role::Input);
    inputs.filter_map(|param| match launch.bindings.get(&param.name)? {
        Binding::Data(data) => Some((&param.name, data)),
        _ => None,
    })
}

impl Subject {
    pub fn new(case: &Case) -> Checked<Self> {
        let only = |launches: &[Invocation]| match launches {
            [launch] => Ok(launch.clone()),
            _ => cannot_sweep("it has a sequence", "sweep one launch"),
        };
        let launch = only(&case.invocations)?;
        let answer = match &case.expectations.oracle {
            Some(Oracle::Run(run)) => only(&run.invocations)?,
            Some(Oracle::Kernel(kernel)) => {
                Invocation { kernel: kernel.clone(), options: LaunchOptions::default(), ..launch.clone() }
            }
            None if case.is_scripted() => launch.clone(),
            None => {
                return cannot_sweep(
                    "nothing gives its answer for other inputs",
                    "add `oracle: elementwise(\"exp\", [x])`, or the like",
                );
            }
        };
        let operands: Vec<_> = given(&launch).collect();
        let widths = operands.iter().map(|(_, data)| if data.ty() == Type::Bool { 64 } else { data.ty().width() });
        if !(1..=32).contains(&widths.sum::<u32>()) {
            let types: Vec<String> = operands.iter().map(|(_, data)| data.ty().to_string()).collect();
            return cannot_sweep(
                format!("its inputs are [{}]", types.join(", ")),
                "sweep numbers of at most 32 bits in all, such as one f32 or two f16",
            );
        }
        let function = |launch: &Invocation| {
            let operand = |(name, data): (&String, &Tensor)| {
                let equal = || (0..operands.len()).filter(|&index| operands[index].1 == data);
                let same_name = equal().find(|&index| operands[index].0 == name);
                match same_name.or(equal().next().filter(|_| equal().count() == 1)) {
                    Some(index) => Ok((name.clone(), index)),
                    None => cannot_sweep(
                        format!("the oracle's `{name}` is not just one of the kernel's inputs"),
                        "give both the same tensors, and each input another",
                    ),
                }
            };
            Function::new(launch, given(launch).map(operand).collect::<Checked<_>>()?)
        };
        let operands = operands.iter().map(|(_, data)| (*data).clone()).collect();
        Ok(Self { function: function(&launch)?, answer: function(&answer)?, operands })
    }

    /// Fails unless both give at `len` lanes, and in other places, what they gave in the test.
    pub fn require_lanewise(&self, len: usize, context: &mut CheckContext) -> Checked<()> {
        let moved =
            |data: &Tensor| Tensor::tabulate(data.ty(), len, |lane| data.at((lane * lane + 1) % data.len()).bits);
        let operands = self.operands.iter().map(moved).collect::<Result<Vec<_>, _>>()?;
        for function in [&self.function, &self.answer] {
            let path = if function.launch.kernel.program().is_some() { Path::Reference } else { Path::Emulator };
            let before = moved(&function.apply(&self.operands, path, context)?)?;
            let why = match function.resized(len).and_then(|grown| grown.apply(&operands, path, context)) {
                Ok(after) if after.iter().zip(before.iter()).all(|(a, b)| Tolerance::EXACT.accepts(a, b)) => continue,
                Ok(_) => "a lane's result depends on more than its own inputs".into(),
                Err(failure) => format!("at {len} lanes, {}", failure.findings[0].headline()),
            };
            return cannot_sweep(why, "compute `out[i]` from lane `i` of the inputs, and pass the length as a `param`");
        }
        Ok(())
    }
}

impl Function {
    fn new(launch: &Invocation, inputs: Vec<(String, usize)>) -> Checked<Self> {
        let buffers: Vec<&Param> =
            launch.kernel.signature().params.iter().filter(|param| param.role != Role::Scalar).collect();
        let written: Vec<&Param> = buffers.iter().copied().filter(|param| param.role.is_writable()).collect();
        let is_output =
            |it: &Param| it.role == Role::Output && it.len > 0 && buffers.iter().all(|other| other.len == it.len);
        match written[..] {
            [result] if is_output(result) && uses_of_length(launch, result.len) > 1 => cannot_sweep(
                format!("{} is its length, and may be something else too", result.len),
                "give the test a length that is no other number in the kernel",
            ),
            [result] if is_output(result) => Ok(Self { launch: launch.clone(), inputs, result: result.clone() }),
            _ => cannot_sweep("it needs inputs and one `output`, all of one length", "declare them so"),
        }
    }

    pub fn resized(&self, len: usize) -> Checked<Self> {
        let launch = Resize { size: self.result.len, rows: 0..len, fit: Fit::Grid }.invocation(&self.launch)?;
        Ok(Self { launch, inputs: self.inputs.clone(), result: Param { len, shape: None, ..self.result.clone() } })
    }

    pub fn bound(&self, binding: impl Fn(usize) -> Binding) -> Invocation {
        let mut launch = self.launch.clone();
        launch.bindings.extend(self.inputs.iter().map(|(name, operand)| (name.clone(), binding(*operand))));
        launch
    }

    pub fn apply(&self, operands: &[Tensor], path: Path, context: &mut CheckContext) -> Checked<Tensor> {
        let run = Run::single(self.bound(|operand| Binding::Data(operands[operand].clone())))?;
        Ok(context.begin(run, path, &[&self.result.name])?.finish(context)?.swap_remove(0))
    }
}

/// How many numbers of the launch [`Resize`] would take for the length.
fn uses_of_length(launch: &Invocation, len: usize) -> usize {
    let is_len = |value: crate::data::Scalar| value.ty.is_int() && value.int() == len as i128;
    let scalars = launch.kernel.signature().params.iter().filter(|param| param.role == Role::Scalar);
    let holds_len = |param: &&Param| matches!(launch.bindings.get(&param.name), Some(Binding::Data(data)) if data.iter().any(is_len));
    let mut count = scalars.filter(holds_len).count();
    for stmt in launch.kernel.program().iter().flat_map(|program| program.statements()) {
        if let Action::Let(_, Expr::Op(Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Rem, operands)) = &stmt.action {
            count +=
                operands.iter().filter(|operand| matches!(operand, Operand::Const(value) if is_len(*value))).count();
        }
    }
    count
}
