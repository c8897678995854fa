//! Barriers, fences and the collectives of a warp.

use super::{
    Decoded, Decoder,
    form::{Form, Refusal, Ty},
    memory::{scope, space},
};
use crate::{
    lanes::{Space, unary},
    ptx::emulator::code::{
        Async, Barrier, Collective, CollectiveKind, Flow, Mbarrier, MbarrierAction, Op, Reduction, Vote,
    },
    sanitize::Scope,
};

/// A barrier that some threads pass without waiting, or that waits for some of them only.
fn is_partial(barrier: &Barrier) -> bool {
    barrier.threads.is_some() || !barrier.waits
}

impl<'m> Decoder<'m> {
    pub(super) fn barrier(&mut self, form: &mut Form<'m>) -> Decoded {
        if form.has("warp") {
            form.require("sync")?;
            let members = Some(self.source(form.operand(0)?, Ty::B32)?);
            self.ordering.other = true;
            self.emit(Op::Collective(Collective {
                kind: CollectiveKind::Sync,
                members,
                sources: Vec::new(),
                targets: [None; 2],
            }));
            return Ok(());
        }
        if form.has("cluster") {
            return Err(Refusal::Form);
        }
        form.has("cta");
        let aligned = form.has("aligned") || form.opcode == "bar";
        let action = form.one_of(&["sync", "arrive", "red"]).ok_or(Refusal::Form)?;
        let (numbers, reduction) = match form.operands {
            [target, numbers @ .., predicate] if action == "red" => {
                let kind = match form.one_of(&["popc", "and", "or"]).ok_or(Refusal::Form)? {
                    "popc" => Vote::Count,
                    "and" => Vote::All,
                    _ => Vote::Any,
                };
                form.ty_among(&[Ty::U32, Ty::Pred])?;
                (
                    numbers,
                    Some(Reduction {
                        kind,
                        target: self.target(target)?,
                        predicate: self.source(predicate, Ty::Pred)?,
                    }),
                )
            }
            numbers => (numbers, None),
        };
        let (id, threads) = match numbers {
            [id] => (self.source(id, Ty::U32)?, None),
            [id, threads] => (self.source(id, Ty::U32)?, Some(self.source(threads, Ty::U32)?)),
            _ => return Err(Refusal::Operands),
        };
        let barrier = Barrier { id, threads, aligned, waits: action != "arrive", reduction };
        self.ordering.other |= is_partial(&barrier);
        self.program.has_barriers = true;
        self.emit(Op::Barrier(barrier));
        Ok(())
    }

    pub(super) fn fence(&mut self, form: &mut Form<'m>) -> Decoded {
        // A proxy fence orders accesses only against instructions that are not run here.
        if form.has("proxy") {
            form.one_of(&["alias", "async"]).ok_or(Refusal::Form)?;
            space(form);
            return Ok(());
        }
        form.one_of(&["sc", "acq_rel"]);
        let scope = if form.has("gl") { Scope::Device } else { scope(form).ok_or(Refusal::Form)? };
        self.ordering.other = true;
        self.emit(Op::Fence(scope));
        Ok(())
    }

    pub(super) fn collective(&mut self, form: &mut Form<'m>) -> Decoded {
        use CollectiveKind::*;
        if form.opcode != "activemask" {
            form.require("sync")?;
        }
        let ty = if form.opcode == "elect" { Ty::B32 } else { form.ty()? };
        let (kind, types) = match form.opcode {
            "activemask" => (ActiveMask, vec![]),
            "elect" => (Elect, vec![ty]),
            "shfl" => (Shuffle(form.named()?), vec![ty; 4]),
            "vote" => {
                let vote = match form.one_of(&["all", "any", "uni", "ballot"]).ok_or(Refusal::Form)? {
                    "all" => self::Vote::All,
                    "any" => self::Vote::Any,
                    "uni" => self::Vote::Uniform,
                    _ => self::Vote::Ballot,
                };
                (Vote(vote), vec![Ty::Pred, Ty::B32])
            }
            "match" => {
                let all = form.one_of(&["all", "any"]).ok_or(Refusal::Form)? == "all";
                (Match { all, bits: ty.bits() }, vec![ty, Ty::B32])
            }
            _ if ty.is_integer() => (Reduce { fold: form.named()?, signed: ty.is_signed() }, vec![ty; 2]),
            _ => return Err(Refusal::Form),
        };
        let mut sources = self.inputs(form, &types)?;
        let members = sources.pop();
        let (value, predicate) = self.target_pair(form.operand(0)?)?;
        self.emit(Op::Collective(Collective { kind, members, sources, targets: [Some(value), predicate] }));
        Ok(())
    }

    /// The forms that stay within a workgroup and count no transactions.
    pub(super) fn mbarrier(&mut self, form: &mut Form<'m>) -> Decoded {
        form.require("b64")?;
        if form.has("pending_count") {
            return self.simple(form, &[Ty::B64], unary(Mbarrier::pending_in), Flow::Whole);
        }
        let actions = ["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait"];
        let (action, first) = match form.one_of(&actions).ok_or(Refusal::Form)? {
            "init" => (MbarrierAction::Init, 0),
            "inval" => (MbarrierAction::Invalidate, 0),
            word @ ("arrive" | "arrive_drop") => {
                form.has("noComplete");
                (MbarrierAction::Arrive { drop: word == "arrive_drop" }, 1)
            }
            _ => (MbarrierAction::Test { parity: form.has("parity") }, 1),
        };
        form.has("cta");
        let relaxed = form.one_of(&["release", "acquire", "relaxed"]) == Some("relaxed");
        let space = space(form);
        let address = self.address(form.operand(first)?, space)?;
        let operand = match form.operands.get(first + 1) {
            Some(operand) => self.source(operand, Ty::B64)?,
            None => self.constant(1),
        };
        let target = if first == 1 { self.target(&form.operands[0])? } else { self.temporary(64) };
        self.ordering.other = true;
        self.emit(Op::Mbarrier(Mbarrier { address, action, operand, target, relaxed }));
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`. The copies land at once, which is one of the times that they may.
    pub(super) fn arrive_after_copies(&mut self, form: &mut Form<'m>) -> Decoded {
        form.require("arrive")?;
        form.require("b64")?;
        let space = space(form).filter(|&space| space == Space::Shared);
        let (address, target) = (self.address(form.operand(0)?, space)?, self.temporary(64));
        // Without `.noinc`, the arrival only makes up for the count that it adds.
        let operand = self.constant(form.has("noinc").into());
        self.ordering.other = true;
        self.emit(Op::Async(Async::Wait(None)));
        let action = MbarrierAction::Arrive { drop: false };
        self.emit(Op::Mbarrier(Mbarrier { address, action, operand, target, relaxed: false }));
        Ok(())
    }
}
