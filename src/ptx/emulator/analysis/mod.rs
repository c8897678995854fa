//! Looks at a decoded kernel as a whole, to tell the sanitizer what its memory accesses are meant as.

mod cas_loops;
mod conditions;
mod dataflow;
mod volatile;

use super::code::{Op, Program};

pub fn annotate(program: &mut Program) {
    let polls = conditions::reads_that_reach_conditions(program);
    for &index in &polls {
        if let Op::Atomic(atomic) = &mut program.steps[index].op {
            atomic.reaches_condition = true;
        }
    }
    volatile::treat_data_as_plain(program, &polls);
    cas_loops::relax_first_reads(program);
}
