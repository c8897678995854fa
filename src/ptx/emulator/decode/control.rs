//! Branches, calls, and the functions that the driver supplies.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
    symbols::Symbol,
};
use crate::ptx::{
    emulator::code::{Call, Callee, Op, Reg},
    syntax::{Operand, Variable},
};

fn name(operand: &Operand) -> Decoded<&str> {
    match operand {
        Operand::Name(name) => Ok(name),
        _ => Err(Refusal::Operands),
    }
}

impl<'m> Decoder<'m> {
    pub(super) fn control(&mut self, form: &mut Form<'m>) -> Decoded {
        form.has("uni");
        let op = match form.opcode {
            "bra" => Op::Jump(self.label(name(form.operand(0)?)?)?),
            "brx" => {
                form.require("idx")?;
                let [index, table] = form.exactly()?;
                let Symbol::Targets(names) = self.lookup(name(table)?)? else { return Err(Refusal::Operands) };
                let labels = names.iter().map(|name| self.label(name)).collect::<Decoded<_>>()?;
                Op::JumpTable { index: self.source(index, Ty::U32)?, labels }
            }
            "call" => self.call(form.operands)?,
            "ret" if !self.frame.is_entry => Op::Return,
            "ret" | "exit" => Op::Exit,
            "nanosleep" => form.ty_among(&[Ty::U32]).map(|_| Op::Sleep)?,
            "pmevent" => {
                form.has("mask");
                return Ok(());
            }
            _ => Op::Trap,
        };
        self.emit(op);
        Ok(())
    }

    fn call(&mut self, operands: &'m [Operand]) -> Decoded<Op> {
        let (results, callee, rest) = match operands {
            [Operand::List(results), callee, rest @ ..] => (&results[..], name(callee)?, rest),
            [callee, rest @ ..] => (&[][..], name(callee)?, rest),
            [] => return Err(Refusal::Operands),
        };
        let arguments = if let Some(Operand::List(arguments)) = rest.first() { &arguments[..] } else { &[] };
        let Symbol::Function(index) = self.lookup(callee)? else {
            let callee = Callee::Indirect(self.read_register(callee)?);
            return Ok(Op::Call(Call {
                callee,
                arguments: self.arguments(arguments, &[])?,
                results: self.results(results)?,
            }));
        };
        let arguments = self.arguments(arguments, &self.module.functions[index].params)?;
        let results = self.results(results)?;
        if self.is_callable(index) {
            self.wanted.push(index);
            return Ok(Op::Call(Call { callee: Callee::Direct(index), arguments, results }));
        }
        match (callee, &arguments[..]) {
            ("vprintf", &[format, arguments]) => Ok(Op::Print {
                format,
                arguments,
                result: results.first().copied().unwrap_or_else(|| self.temporary(32)),
            }),
            ("__assertfail", &[message, ..]) => Ok(Op::AssertionFailed { message }),
            _ => Err(Refusal::Feature(format!("a call to `{callee}`, which the module does not define"))),
        }
    }

    /// The rows of a parameter or a register, if the operand names one.
    fn rows_named(&mut self, operand: &'m Operand) -> Option<Vec<Reg>> {
        match self.lookup(name(operand).ok()?) {
            Ok(Symbol::CallParam(rows) | Symbol::Register(rows)) => Some(rows),
            _ => None,
        }
    }

    fn arguments(&mut self, operands: &'m [Operand], params: &[Variable]) -> Decoded<Vec<Reg>> {
        let mut rows = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            let ty = params.get(index).and_then(|param| param.ty.parse().ok()).unwrap_or(Ty::B64);
            match self.rows_named(operand) {
                Some(named) => rows.extend(named),
                None => rows.push(self.source(operand, ty)?),
            }
        }
        self.frame.read.extend(rows.iter().filter(|reg| !reg.fixed).map(|reg| reg.row));
        Ok(rows)
    }

    fn results(&mut self, operands: &'m [Operand]) -> Decoded<Vec<Reg>> {
        let rows = operands.iter().map(|operand| match self.rows_named(operand) {
            Some(named) => Ok(named),
            None => self.target(operand).map(|target| vec![target]),
        });
        Ok(rows.collect::<Decoded<Vec<_>>>()?.concat())
    }
}
