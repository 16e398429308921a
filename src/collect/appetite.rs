//! How much memory a process and its descendants hold, and how much they have written. Zero where there is no `/proc`.

use std::fs;

#[derive(Clone, Copy, Default)]
pub struct Appetite {
    pub resident: u64,
    pub written: u64,
}

impl Appetite {
    pub fn of(process: i32) -> Self {
        let (mut total, mut open) = (Self::default(), vec![process]);
        while let Some(process) = open.pop() {
            let read = |file: &str| fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
            let field = |file, name| read(file).split_once(name)?.1.split_whitespace().next()?.parse::<u64>().ok();
            total.resident += 1024 * field("status", "VmRSS:").unwrap_or(0);
            total.written += field("io", "wchar:").unwrap_or(0);
            let children = read(&format!("task/{process}/children"));
            open.extend(children.split_whitespace().filter_map(|child| child.parse::<i32>().ok()));
        }
        total
    }
}
