//! A scripted program as a vyre `Program`, statement by statement.

use crate::{
    error::{Result, bad_request, lacks},
    loops::{self, Count},
    operations::{self, data_type},
    protocol::{Launch, Operand, Role, Scripted, Source, Statement},
};
use std::collections::HashMap;
use vyre_foundation::ir::{BinOp, BufferDecl, DataType, Expr, MemoryOrdering, Node, Program};

pub fn translate(scripted: &Scripted, launch: &Launch) -> Result<Program> {
    let (mut buffers, mut has_output) = (Vec::new(), false);
    for (binding, param) in (0..).zip(&launch.params) {
        // vyre has no scalar parameters, and lets a program have one `output`.
        let declare = match param.role {
            Role::Input | Role::Scalar => BufferDecl::read,
            Role::Output if !std::mem::replace(&mut has_output, true) => BufferDecl::output,
            Role::Output | Role::Inout => BufferDecl::read_write,
        };
        buffers.push(
            declare(&buffer_name(binding as usize), binding, data_type(&param.ty)?).with_count(count(param.len)?),
        );
    }
    for (index, array) in scripted.arrays.iter().enumerate() {
        if array.space != "shared" {
            return lacks(format!("`{}_array`", array.space));
        }
        buffers.push(BufferDecl::workgroup(&array_name(index), count(Some(array.len))?, data_type(&array.ty)?));
    }
    let mut translator = Translator { launch, body: &scripted.body, inlined: HashMap::new(), loops: 0 };
    Ok(Program::wrapped(buffers, launch.workgroup, translator.block(&scripted.body, None)?))
}

fn count(len: Option<usize>) -> Result<u32> {
    // To vyre, a count of 0 means that the length is not known.
    let count = len.and_then(|len| u32::try_from(len).ok()).filter(|&count| count > 0);
    count.map_or_else(|| lacks("a buffer that is empty, or has 2^32 elements"), Ok)
}

/// A script's own names may be any text, which vyre's may not.
fn buffer_name(index: usize) -> String {
    format!("param{index}")
}

fn array_name(index: usize) -> String {
    format!("shared{index}")
}

fn variable(operand: &Operand) -> Result<String> {
    match operand.source {
        Source::Value(number) => Ok(format!("v{number}")),
        Source::Bits(_) => bad_request("a constant cannot be assigned"),
    }
}

struct Translator<'a> {
    launch: &'a Launch,
    body: &'a [Statement],
    /// Values that are written out where they are used, as vyre's authors do: a thread's position, and a counter
    /// while it equals its loop's index.
    inlined: HashMap<String, Expr>,
    loops: usize,
}

impl Translator<'_> {
    /// `running` names the flag that a `break` clears.
    fn block(&mut self, block: &[Statement], running: Option<&str>) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for (place, statement) in block.iter().enumerate() {
            nodes.extend(self.statement(statement, running)?);
            if let Some(flag) = running.filter(|_| loops::has_break(statement) && place + 1 < block.len()) {
                nodes.push(Node::if_then(Expr::var(flag), self.block(&block[place + 1..], running)?));
                break;
            }
        }
        Ok(nodes)
    }

    fn statement(&mut self, statement: &Statement, running: Option<&str>) -> Result<Vec<Node>> {
        let Statement { op, args, result, blocks, .. } = statement;
        Ok(vec![match (op.as_str(), &args[..], &blocks[..], result, running) {
            (_, [], _, Some(result), _) if op != "param" && !loops::any(self.body, &|it| loops::sets(it, result)) => {
                self.inlined.insert(variable(result)?, self.expression(statement, &result.ty)?);
                return Ok(Vec::new());
            }
            (.., Some(result), _) => Node::let_bind(variable(result)?, self.expression(statement, &result.ty)?),
            ("set", [target, source], ..) => {
                let (name, value) = (variable(target)?, self.operand(source)?);
                self.inlined.remove(&name);
                Node::assign(name, value)
            }
            ("store", [index, value], ..) => Node::store(memory(statement)?, self.index(index)?, self.operand(value)?),
            ("if", [condition], [then, otherwise], ..) => Node::if_then_else(
                self.operand(condition)?,
                self.block(then, running)?,
                self.block(otherwise, running)?,
            ),
            ("loop", _, [body], ..) => return self.repeat(body),
            ("break", .., Some(flag)) => Node::assign(flag, Expr::bool(false)),
            ("barrier", ..) => Node::barrier(),
            ("grid_barrier", ..) => Node::barrier_with_ordering(MemoryOrdering::GridSync),
            _ => return lacks(format!("`{op}`")),
        }])
    }

    fn repeat(&mut self, body: &[Statement]) -> Result<Vec<Node>> {
        let Some(Count { counter, end, step, includes_end, plain_body }) = loops::count(body) else {
            return lacks("a loop whose rounds are not counted");
        };
        self.loops += 1;
        let [index, limit, running] = ["index", "limit", "running"].map(|stem| format!("{stem}{}", self.loops));
        let counts_by_one = (counter.ty.as_str(), step.source, includes_end) == ("u32", Source::Bits(1), false);
        let (first, end, step) = (self.operand(counter)?, self.operand(end)?, self.operand(step)?);
        if let Some(body) = plain_body.as_ref().filter(|_| counts_by_one) {
            self.inlined.insert(variable(counter)?, Expr::var(&*index));
            let body = self.block(body, None)?;
            return Ok(vec![Node::let_bind(&*limit, first), Node::loop_for(index, Expr::var(&*limit), end, body)]);
        }
        let word = |number: &Expr| Expr::cast(DataType::U32, number.clone());
        let distance = Expr::sub(Expr::sub(word(&end), word(&first)), Expr::u32((!includes_end).into()));
        let has_round = if includes_end { Expr::le(first, end) } else { Expr::lt(first, end) };
        let rounds = Expr::saturating_add(Expr::div(distance, word(&step)), Expr::u32(1));
        let rounds = Expr::select(has_round, rounds, Expr::u32(0));
        let (mut nodes, rounds, body) = match plain_body {
            Some(body) => (Vec::new(), rounds, self.block(&body, None)?),
            // The flag would put the barrier in a branch, which the script has not done.
            None if loops::any(body, &|it| it.op.ends_with("barrier")) => {
                return lacks("a barrier in a loop with a `break`");
            }
            // The loop's own tests end it, and one more round lets it meet them.
            None => (
                vec![Node::let_bind(&*running, Expr::bool(true))],
                Expr::saturating_add(rounds, Expr::u32(1)),
                vec![Node::if_then(Expr::var(&*running), self.block(body, Some(&running))?)],
            ),
        };
        nodes.extend([Node::let_bind(&*limit, rounds), Node::loop_for(index, Expr::u32(0), Expr::var(&*limit), body)]);
        Ok(nodes)
    }

    fn expression(&self, statement: &Statement, to: &str) -> Result<Expr> {
        let (op, args) = (statement.op.as_str(), &statement.args);
        let (ty, axis) = (args.last().map_or(to, |it| &it.ty), statement.axis.unwrap_or(0).min(2));
        let missing = || lacks(format!("`{op}` on {ty}"));
        data_type(to)?;
        let operands = args.iter().map(|it| self.operand(it).map(Box::new)).collect::<Result<Vec<_>>>()?;
        Ok(match (op, &operands[..]) {
            ("copy", [value]) => *value.clone(),
            ("param", []) => Expr::load(memory(statement)?, Expr::u32(0)),
            ("load", [_]) => Expr::load(memory(statement)?, self.index(&args[0])?),
            ("gid", []) => Expr::InvocationId { axis },
            ("lid", []) => Expr::LocalId { axis },
            ("group_id", []) => Expr::WorkgroupId { axis },
            ("group_size", []) => Expr::u32(self.launch.workgroup[axis as usize]),
            ("group_count", []) => Expr::u32(self.launch.grid[axis as usize]),
            ("lane_id", []) => Expr::SubgroupLocalId,
            ("cast", [value]) => Expr::Cast { target: data_type(to)?, value: value.clone() },
            // This is how a script spells a NaN's bits.
            ("bitcast", [_]) if matches!(args[0].source, Source::Bits(_)) => {
                self.operand(&Operand { ty: to.into(), ..args[0] })?
            }
            ("bitcast", [value]) if [ty, to].iter().all(|it| matches!(*it, "u32" | "i32")) => {
                Expr::Cast { target: data_type(to)?, value: value.clone() }
            }
            ("select", [cond, a, b]) => Expr::Select { cond: cond.clone(), true_val: a.clone(), false_val: b.clone() },
            _ if !operations::has_arithmetic(ty) => return missing(),
            ("fma", [a, b, c]) => Expr::Fma { a: a.clone(), b: b.clone(), c: c.clone() },
            ("ballot", [cond]) => Expr::SubgroupBallot { cond: cond.clone() },
            _ if (op == "shuffle" || op.starts_with("warp_")) && !matches!(to, "u32" | "f32") => {
                return lacks(format!("`{op}` on {to}"));
            }
            // A script's lane numbers are modulo 32.
            ("shuffle", [value, lane]) => {
                Expr::SubgroupShuffle { value: value.clone(), lane: Expr::bitand(*lane.clone(), Expr::u32(31)).into() }
            }
            (_, [_, expected @ .., value]) if op.starts_with("atomic_") => Expr::Atomic {
                op: operations::atomic(op).map_or_else(|| lacks(format!("`{op}`")), Ok)?,
                buffer: memory(statement)?.into(),
                index: self.index(&args[0])?.into(),
                expected: expected.first().cloned(),
                value: value.clone(),
                ordering: MemoryOrdering::SeqCst,
            },
            (_, [value]) => match (operations::unary(op, ty), operations::reduction(op)) {
                (Some(op), _) => Expr::UnOp { op, operand: value.clone() },
                (_, Some(op)) => Expr::SubgroupReduce { op, value: value.clone() },
                _ => return missing(),
            },
            (_, [left, right]) => match operations::binary(op, ty) {
                // To vyre these give u32, whatever they take.
                Some(op @ (BinOp::Mod | BinOp::BitAnd | BinOp::BitOr | BinOp::BitXor)) if ty == "i32" => {
                    Expr::cast(DataType::I32, Expr::BinOp { op, left: left.clone(), right: right.clone() })
                }
                Some(op) => Expr::BinOp { op, left: left.clone(), right: right.clone() },
                None => return missing(),
            },
            _ => return missing(),
        })
    }

    fn operand(&self, operand: &Operand) -> Result<Expr> {
        let Source::Bits(bits) = operand.source else {
            let name = variable(operand)?;
            return Ok(self.inlined.get(&name).cloned().unwrap_or(Expr::var(name)));
        };
        // vyre's literals are 32 bits wide, so a constant of another integer type is a cast of one.
        Ok(match (data_type(&operand.ty)?, u32::try_from(bits)) {
            (DataType::Bool, _) => Expr::bool(bits != 0),
            (DataType::U32, Ok(word)) => Expr::u32(word),
            (DataType::I32, Ok(word)) => Expr::i32(word as i32),
            (DataType::F32, Ok(word)) => Expr::f32(f32::from_bits(word)),
            (DataType::F16 | DataType::BF16, _) | (_, Err(_)) => return lacks(format!("a constant of {}", operand.ty)),
            (ty, Ok(word)) => Expr::cast(ty, Expr::u32(word)),
        })
    }

    fn index(&self, index: &Operand) -> Result<Expr> {
        match index.ty.as_str() {
            "u32" => self.operand(index),
            "u64" | "i64" => lacks(format!("an index of {}", index.ty)),
            _ => Ok(Expr::cast(DataType::U32, self.operand(index)?)),
        }
    }
}

fn memory(statement: &Statement) -> Result<String> {
    let name = statement.param.map(buffer_name).or(statement.array.map(array_name));
    name.map_or_else(|| bad_request(format!("`{}` names no memory", statement.op)), Ok)
}
