//! The metadata of a sparse A, which holds half of each row: where along K each of its elements belongs.

use super::code::Reg;

#[derive(Clone, Copy)]
pub struct Sparsity {
    pub metadata: Reg,
    /// Which lanes of each four hold it.
    pub selector: usize,
    /// The two indices of a group must ascend.
    pub is_ordered: bool,
    pub element_bits: u32,
    /// The elements that a row holds.
    pub held: usize,
}

impl Sparsity {
    /// How many elements a pair of indices places.
    fn group_len(&self) -> usize {
        match self.element_bits {
            32 => 1,
            4 => 4,
            _ => 2,
        }
    }

    /// How many of each four lanes a selector names.
    pub fn lanes_used(&self) -> usize {
        self.held / self.group_len() / 4
    }

    /// The lane and the shift of a row's group.
    fn place(&self, row: usize, group: usize) -> (usize, usize) {
        let first = row % 8 * 4 + self.selector * self.lanes_used();
        match self.element_bits {
            16.. => (first + group / 4, row / 8 * 16 + group % 4 * 4),
            _ => (first + group / 8 * 2 + row / 8, group % 8 * 4),
        }
    }

    /// The K of each element of a warp's 16 rows, or else a lane whose metadata is not valid.
    pub fn columns(&self, of_lane: &[u64]) -> Result<Vec<usize>, usize> {
        let len = self.group_len();
        let column = |(row, element): (usize, usize)| {
            let (lane, shift) = self.place(row, element / len);
            let indices = [0, 2].map(|more| (of_lane[lane] >> (shift + more) & 3) as usize);
            let within = match (len, indices) {
                (1, [0, 1] | [2, 3]) => indices[0] / 2,
                (_, [first, second]) if len == 1 || first == second || self.is_ordered && first > second => {
                    return Err(lane);
                }
                _ => indices[element % len / (len / 2)] * (len / 2) + element % (len / 2),
            };
            Ok(element / len * 2 * len + within)
        };
        itertools::iproduct!(0..16, 0..self.held).map(column).collect()
    }
}
