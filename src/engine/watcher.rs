//! The thread that watches the results directory. A file event is only ever a reason to scan again.

use std::{
    path::Path,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use notify::{
    EventKind, RecommendedWatcher, RecursiveMode, Watcher,
    event::{ModifyKind, RenameMode},
};

use super::{
    Event, ResultsState, Workspace,
    background::{Emit, contained},
    desk::Task,
};
use crate::ingest::{RunFolder, Scanner};

/// A burst of writes is over after this long without one.
const QUIET: Duration = Duration::from_millis(150);
/// Network mounts give no events and no error, so the folder is scanned at this pace whatever happens.
const POLL: Duration = Duration::from_secs(2);

const MOVED_IN: EventKind = EventKind::Modify(ModifyKind::Name(RenameMode::To));

#[derive(PartialEq)]
enum Change {
    Written,
    /// The whole folder came in one step, as from `whodunit run`, so there is no more to wait for.
    MovedIn,
}

pub fn run(workspace: &Workspace, results: &Path, desk: &Sender<Task>, emit: &Emit) {
    let (changed, changes) = mpsc::channel();
    let (mut scanner, mut handled) = (Scanner::default(), Vec::<RunFolder>::new());
    let (mut _watch, mut watched) = (None, None);
    let mut shown = None;
    let mut show = |state: ResultsState| {
        if shown.replace(state.clone()).is_none_or(|before| before != state) {
            emit(Event::Results(state));
        }
    };
    loop {
        // inotify follows a folder and not its name, so one that was made again must be watched again.
        let identity =
            results.ancestors().find_map(|folder| folder.metadata().ok()).map(|folder| folder.modified().ok());
        if watched.replace(identity) != Some(identity) {
            _watch = watch(results, changed.clone());
        }
        let began = Instant::now();
        let scanned = scanner.scan(results);
        // However large the folder, polling it takes no more than a two-hundredth of the time.
        let poll = POLL.max(began.elapsed() * 200);
        let folders = scanned.unwrap_or_else(|error| {
            show(ResultsState::Unusable(format!("{error:#}")));
            Vec::new()
        });
        let mut settled = true;
        for folder in folders.iter().filter(|folder| !handled.contains(folder)) {
            // Of the runs that were stored before, only the newest has anything to show.
            if Some(folder) != folders.last() && matches!(workspace.is_stored(folder), Ok(true)) {
                continue;
            }
            show(ResultsState::Reading);
            match contained(|| take_in(workspace, &mut scanner, results, folder)) {
                Ok(Some((arrived, state))) => match desk.send(arrived) {
                    Ok(()) => show(state),
                    Err(_) => return,
                },
                Ok(None) => settled = false,
                Err(error) => show(ResultsState::Unusable(format!("{error:#}"))),
            }
        }
        handled = folders;
        wait(&changes, if settled { poll } else { QUIET });
    }
}

/// `None` if the files changed while they were being read.
fn take_in(
    workspace: &Workspace,
    scanner: &mut Scanner,
    results: &Path,
    folder: &RunFolder,
) -> Result<Option<(Task, ResultsState)>> {
    let found = workspace.find(folder);
    if !scanner.scan(results).is_ok_and(|now| now.contains(folder)) {
        return Ok(None);
    }
    let (added, run) = workspace.keep(folder, found?)?;
    let state = ResultsState::Read { failed: added.tests.failed, passed: added.tests.passed };
    Ok(Some((Task::Arrived(added.run, run.map(Arc::new)), state)))
}

/// Watches the folder, and the nearest one above it for its coming and going. Polling covers for any failure here.
fn watch(results: &Path, changed: Sender<Change>) -> Option<RecommendedWatcher> {
    let results = std::path::absolute(results).ok()?;
    let root = results.clone();
    let on_event = move |event: notify::Result<notify::Event>| {
        let concerns =
            |event: &notify::Event| event.paths.iter().any(|path| path.starts_with(&root) || root.starts_with(path));
        let change = match event {
            Ok(event) if event.kind == MOVED_IN && event.paths.contains(&root) => Change::MovedIn,
            Ok(event) if !event.need_rescan() && (event.kind.is_access() || !concerns(&event)) => return,
            _ => Change::Written,
        };
        let _ = changed.send(change);
    };
    let mut watcher = notify::recommended_watcher(on_event).ok()?;
    let _ = watcher.watch(&results, RecursiveMode::Recursive);
    let _ = watcher.watch(results.ancestors().skip(1).find(|folder| folder.exists())?, RecursiveMode::NonRecursive);
    Some(watcher)
}

/// Returns after `poll`, or once a burst of changes has ended or gone on for long.
fn wait(changes: &Receiver<Change>, poll: Duration) {
    if changes.recv_timeout(poll) == Ok(Change::Written) {
        let began = Instant::now();
        while began.elapsed() < 3 * POLL && changes.recv_timeout(QUIET) == Ok(Change::Written) {}
    }
}
