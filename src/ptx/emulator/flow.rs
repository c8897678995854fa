//! Where control can go within a function, whatever the data.

use super::code::{Op, Program};

impl Program {
    /// Whether every way from the step `from` out of its function leads through `step`, and none leads back.
    pub fn always_follows(&self, from: usize, step: usize) -> bool {
        let leaves = |pc: usize| matches!(self.steps[pc].op, Op::Return | Op::Exit);
        from != step
            && self.reaches(from, None, |pc| pc == step)
            && !self.reaches(from, Some(step), leaves)
            && !self.reaches(step, None, |pc| pc == from)
    }

    fn reaches(&self, from: usize, avoiding: Option<usize>, is_goal: impl Fn(usize) -> bool) -> bool {
        let (mut pending, mut seen) = (vec![from], vec![false; self.steps.len()]);
        while let Some(pc) = pending.pop() {
            if Some(pc) == avoiding || seen.get_mut(pc).is_none_or(|seen| std::mem::replace(seen, true)) {
                continue;
            }
            if is_goal(pc) {
                return true;
            }
            let step = &self.steps[pc];
            match &step.op {
                Op::Jump(label) => pending.push(self.labels[*label]),
                Op::JumpTable { labels, .. } => pending.extend(labels.iter().map(|&label| self.labels[label])),
                Op::Return | Op::Exit | Op::Trap | Op::AssertionFailed { .. } => {}
                _ => pending.push(pc + 1),
            }
            pending.extend(step.guard.map(|_| pc + 1));
        }
        false
    }
}
