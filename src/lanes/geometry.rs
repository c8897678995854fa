//! How a launch's threads are laid out.

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
}

impl Geometry {
    pub fn groups(&self) -> u64 {
        self.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    /// Threads in one workgroup.
    pub fn threads(&self) -> usize {
        self.workgroup.iter().product::<u32>() as usize
    }

    pub fn group_position(&self, group: u32) -> [u32; 3] {
        position(group, self.grid)
    }

    pub fn thread_position(&self, thread: usize) -> [u32; 3] {
        position(thread as u32, self.workgroup)
    }

    pub fn name_group(&self, group: u32) -> String {
        format!("workgroup {}", name(group, self.grid))
    }

    pub fn name_thread(&self, group: u32, thread: usize) -> String {
        format!("thread {} of {}", name(thread as u32, self.workgroup), self.name_group(group))
    }
}

fn position(flat: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [flat % width, flat / width % height, flat / width / height]
}

fn name(flat: u32, extents: [u32; 3]) -> String {
    match (extents, position(flat, extents)) {
        ([_, 1, 1], [x, ..]) => x.to_string(),
        ([_, _, 1], [x, y, _]) => format!("({x}, {y})"),
        (_, [x, y, z]) => format!("({x}, {y}, {z})"),
    }
}
