//! All that a front end calls, and the store's only user.
//!
//! A [`Workspace`] does one thing at a time, for the command line. A [`Background`] runs workspaces on background
//! threads, for the TUI.

mod adding;
mod background;
mod desk;
mod examples;
mod experiments;
mod gate;
mod inspecting;
mod labelling;
mod models;
pub mod orders;
mod ranking;
mod record;
mod running;
mod sharing;
mod surveying;
mod surveyor;
mod tester;
mod trainer;
mod training;
mod watcher;

pub use adding::{Added, AddedFailure};
use anyhow::Result;
pub use background::{Answer, Background, Event, Notice, Options, Request, ResultsState, View};
pub use desk::{Board, OpenFailure};
pub use examples::Material;
pub use experiments::run_experiment;
pub use inspecting::{Inspection, inspect};
pub use labelling::Decision;
pub use ranking::{Query, Ranking, Suspect};
pub use running::{SAVES_SETTLE, diagnose, known_recipe, run_tests, watch_sources};
pub use surveying::Survey;
pub use training::{Outcome, Training};

pub use crate::store::{ModelVersion, StoredFailure, StoredRun};
use crate::{config::Project, store::Store};

/// A project with its store.
pub struct Workspace {
    project: Project,
    store: Store,
    beliefs: std::cell::RefCell<record::Beliefs>,
}

impl Workspace {
    pub fn open(project: &Project) -> Result<Self> {
        Ok(Self { project: project.clone(), store: Store::open(project)?, beliefs: Default::default() })
    }

    /// Leaves no store behind where there is none.
    pub fn open_to_read(project: &Project) -> Result<Self> {
        Ok(Self { project: project.clone(), store: Store::open_or_empty(project)?, beliefs: Default::default() })
    }
}
