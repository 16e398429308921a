//! Many mutants in one build.
//!
//! A function gets a whole copy of its body for each of its mutants, and a variable chooses among them at run time.
//! `#line` gives each copy a range of line numbers of its own, so its coverage is that of the mutant compiled alone,
//! and a compiler's error names the mutant that caused it.

use std::{collections::BTreeSet, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::pool::{File, Mutant};

/// It holds a `0` or a `1` for each slot.
pub const VARIABLE: &str = "WHODUNIT_MUTANTS";
/// The copy in slot `s` is numbered from `(s + 1) * STRIDE`.
pub const STRIDE: u32 = 1_000_000;
pub const MAX_SLOTS: usize = 1000;
/// In each range, the line of the code that chooses.
const SWITCH: u32 = STRIDE - 1;

/// Valid as C89 and as C++, and without an `#include`, which would come before the file's own feature macros.
const PROLOGUE: &str = r#"#ifndef WHODUNIT_ON
#ifdef __cplusplus
#define WHODUNIT_ON(slot) (!__builtin_is_constant_evaluated() && whodunit_on(slot))
extern "C" {
#else
#define WHODUNIT_ON(slot) whodunit_on(slot)
#endif
#define WHODUNIT_QUOTE(text) #text
#define WHODUNIT_SYMBOL(prefix) WHODUNIT_QUOTE(prefix) "getenv"
char *whodunit_getenv(const char *) __asm__(WHODUNIT_SYMBOL(__USER_LABEL_PREFIX__));
__attribute__((weak)) int whodunit_on(int slot) {
    static const char *chosen;
    if (!chosen) chosen = whodunit_getenv("WHODUNIT_MUTANTS");
    return chosen && chosen[slot] == '1';
}
#ifdef __cplusplus
}
#endif
#endif
"#;

static WOVEN_LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.\w+:(\d{7,10})[:,]").expect("a valid pattern"));

/// `file` with those of `mutants` that are in it. A mutant's slot is its position.
pub fn weave(file: &File, mutants: &[Mutant]) -> String {
    let own = mutants
        .iter()
        .enumerate()
        .filter(|(_, mutant)| mutant.host.file.path == file.path)
        .sorted_by_key(|(_, mutant)| mutant.host.body.start)
        .collect_vec();
    let Some(&(first_slot, _)) = own.first() else { return file.text.all.clone() };
    let base = |slot: usize| (slot as u32 + 1) * STRIDE;
    let bodies = own.chunk_by(|a, b| a.1.host.body == b.1.host.body).map(|alike| {
        let host = &alike[0].1.host;
        let labels =
            if host.labels.is_empty() { String::new() } else { format!("__label__ {};", host.labels.join(", ")) };
        let inside = host.body.start + 1..host.body.end;
        let copies = alike.iter().map(|&(slot, mutant)| {
            let (switch, open) = (base(slot) + SWITCH, base(slot) + host.open_line);
            let body = file.text.edited(inside.clone(), [mutant.change.edit.as_pair()]);
            format!("\n#line {switch}\nif (WHODUNIT_ON({slot}))\n#line {open}\n{{{labels}{body} else")
        });
        (
            &host.body,
            format!(
                "{{{}\n#line {}\n{{{labels}{}}}",
                copies.format(""),
                host.open_line,
                &file.text.all[inside.clone()]
            ),
        )
    });
    let bodies = bodies.collect_vec();
    let woven = file.text.edited(0..file.text.all.len(), bodies.iter().map(|(bytes, text)| (*bytes, text.as_str())));
    let prologue_line = base(first_slot) + SWITCH - PROLOGUE.lines().count() as u32;
    format!("#line {prologue_line}\n{PROLOGUE}#line 1\n{}", woven.trim_start_matches('\u{feff}'))
}

pub fn choice(slots: usize, chosen: &[usize]) -> String {
    (0..slots).map(|slot| if chosen.contains(&slot) { '1' } else { '0' }).collect()
}

/// The slot whose copy a line of the woven file is in, and its number with that mutant alone.
pub fn locate(line: u32) -> Option<(usize, u32)> {
    Some(((line / STRIDE).checked_sub(1)? as usize, line % STRIDE))
}

/// The slots that a build's log finds fault with. Warnings are off, so any mention is part of an error.
pub fn blamed(log: &str) -> BTreeSet<usize> {
    WOVEN_LINE.captures_iter(log).filter_map(|found| Some(locate(found[1].parse().ok()?)?.0)).collect()
}
