//! Where the reader can go from the source that is shown.

use itertools::Itertools;

use super::{App, Choice, Overlay, Pane};
use crate::{
    domain::{Hit, Verdict, text},
    engine::OpenFailure,
    evidence,
};

impl App {
    pub(super) fn offer_jumps(&mut self) {
        let (Some(OpenFailure { run, analysis, stored, .. }), Some(listing)) = (&self.board.open, &self.listing) else {
            return;
        };
        let (here, tests) = (listing.of.1, &stored.failure.tests);
        let hottest = listing.hottest().map(|line| ("hottest", here, line));
        let frames = tests
            .iter()
            .flat_map(|&test| run.pointed_at(&run.tests[test]))
            .map(|(method, line)| ("frame", method, line));
        // A test's own code is the test code that the fewest passing tests run.
        let ran = tests
            .iter()
            .flat_map(|&test| run.tests[test].lines())
            .filter(|hit| run.file_of(run.method_at(hit.index)).is_test_code);
        let own = ran
            .min_set_by_key(|hit| analysis.spectrum.line(hit.index).ep)
            .into_iter()
            .map(|hit| run.lines[hit.index as usize]);
        let own = own.unique_by(|line| line.method).take(3).map(|line| ("test", line.method, line.number));
        let from = |call: &evidence::Call| run.lines[call.line as usize];
        let callers = analysis
            .calls
            .iter()
            .filter(|call| call.callee == here)
            .map(|call| ("caller", from(call).method, from(call).number));
        let callees = analysis.calls.iter().filter(|call| from(call).method == here);
        let callees = callees.map(|call| ("callee", call.callee, run.methods[call.callee as usize].start_line));
        let choice = |(kind, position, line): (&str, u32, u32)| {
            let method = &run.methods[position as usize];
            (format!("{kind:<8}{}  {}:{line}", method.name, run.file_of(method).path), Choice::Go(position, line))
        };
        let choices = itertools::chain!(hottest, frames, own, callers, callees).unique().map(choice).collect();
        self.show(Overlay::Menu("Jump to".into(), choices));
    }

    pub(super) fn go(&mut self, method: u32, line: u32) {
        self.filter.clear();
        self.refilter();
        self.visit = (!self.select(|suspect| suspect.position == method)).then_some(method);
        self.load_listing();
        self.listing.iter_mut().for_each(|listing| listing.point_at(line));
        self.focus = Pane::Source;
    }

    pub(super) fn list_tests(&mut self) {
        let (Some(OpenFailure { run, .. }), Some(listing)) = (&self.board.open, &self.listing) else { return };
        let number = listing.line();
        let Some(line) =
            run.methods[listing.of.1 as usize].lines.clone().find(|&line| run.lines[line as usize].number == number)
        else {
            return self.tell(format!("line {number} has no coverage of its own; Enter, then ↓ and ↑, choose another"));
        };
        let ran = run
            .tests
            .iter()
            .filter_map(|test| Some((test, Hit::within(test.lines(), &(line..line + 1)).first()?.count)));
        let choices = ran.sorted_by_key(|(test, _)| test.verdict != Verdict::Failed).map(|(test, count)| {
            let mark = if test.verdict == Verdict::Failed { '✗' } else { '✓' };
            (format!("{mark} {}  ×{count}", test.id()), Choice::Nothing)
        });
        let choices = choices.collect_vec();
        self.show(Overlay::Menu(format!("Line {number} is run by {}", text::count(choices.len(), "test")), choices));
    }
}
