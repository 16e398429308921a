//! The labeler's way through the queue. A new survey reorders only what is still to come.

use std::collections::HashSet;

use super::{App, Screen};
use crate::review::Question;

#[derive(Default)]
pub struct Queue {
    /// Answered or skipped, the latest last.
    pub passed: Vec<Question>,
    pub current: Option<Question>,
    pub upcoming: Vec<Question>,
}

impl App {
    pub(super) fn refresh_queue(&mut self) {
        let (Some(survey), Screen::Label) = (&self.survey, self.screen) else { return };
        let Queue { passed, current, upcoming } = &mut self.queue;
        let unanswered =
            self.board.failures.iter().filter(|stored| !self.board.ledger.is_answered(&stored.failure.key));
        let mut open: HashSet<i64> = unanswered.map(|stored| stored.id).collect();
        for question in passed.iter().chain(&*current) {
            question.alike.iter().chain([&question.failure]).for_each(|failure| _ = open.remove(failure));
        }
        let narrowed = |question: &Question| Question {
            alike: question.alike.iter().copied().filter(|id| open.contains(id)).collect(),
            ..question.clone()
        };
        *upcoming = survey.queue.iter().filter(|question| open.contains(&question.failure)).map(narrowed).collect();
        if current.is_none() && !upcoming.is_empty() {
            *current = Some(upcoming.remove(0));
        }
    }

    pub(super) fn step_in_queue(&mut self, step: isize) {
        let Queue { passed, current, .. } = &mut self.queue;
        match step {
            ..0 => *current = passed.pop().or(current.take()),
            1.. => passed.extend(current.take()),
            0 => {}
        }
        self.refresh_queue();
    }

    /// Goes back to the failure with this key, after an undo.
    pub(super) fn return_in_queue(&mut self, key: &str) {
        let stored = self.board.failures.iter().find(|stored| stored.failure.key == key);
        let (Some(stored), Screen::Label) = (stored, self.screen) else { return };
        let Queue { passed, current, .. } = &mut self.queue;
        let known = passed.extract_if(.., |question| question.failure == stored.id).next();
        let known = known.or(current.take_if(|question| question.failure == stored.id));
        *current = known.or(Some(Question::new(stored.id, &stored.failure)));
        self.refresh_queue();
    }
}
