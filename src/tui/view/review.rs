//! Screen 3: how far the pseudo-labels can be trusted, and what there is to judge.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::{Constraint::*, Layout, Rect},
    style::{Color, Style, Stylize},
    symbols::Marker,
    text::Line,
    widgets::{Axis, Chart, Dataset, GraphType, Paragraph, Row, Table},
};

use super::{list, pane, source, wrapped};
use crate::{
    report,
    review::Explanation,
    tui::{App, app::Item},
};

const CHARTED: usize = 20;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(survey) = app.survey.clone() else {
        return frame.render_widget(wrapped("Looking over the store…".bold()), area.centered(Max(78), Max(10)));
    };
    let review = &survey.review;
    let summary = wrapped(report::review::summary(review).into_iter().map(Line::from).collect_vec());
    let height = (summary.line_count(area.width.saturating_sub(4)) as u16 + 2).min(area.height / 2);
    let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    frame.render_widget(summary.block(pane(report::review::title(review), false)), top);

    let [left, right] = Layout::horizontal([Length(super::side_width(area)), Fill(1)]).areas(rest);
    let authors_height = (review.authors.len() as u16 + 3).min(rest.height / 3);
    let [list_area, authors_area] =
        Layout::vertical([Fill(1), Length(if review.authors.is_empty() { 0 } else { authors_height })]).areas(left);
    let rows = review.authors.iter().map(|own| {
        Row::new(
            [own.author.clone()]
                .into_iter()
                .chain([own.confirmed, own.rejected, own.in_conflict].map(|count| count.to_string())),
        )
    });
    let authors =
        Table::new(rows, [Fill(1), Length(3), Length(3), Length(8)]).header(Row::new(["", "✓", "✗", "conflict"]).dim());
    frame.render_widget(authors.block(pane("Authors", false)), authors_area);

    let row = |item: &Item| match item {
        Item::Dispute(dispute) => Row::new(["dispute".red(), dispute.claim.method.name.clone().into()]),
        Item::Audit(claim) => Row::new(["audit".cyan(), claim.method.name.clone().into()]),
        Item::Guess(guess) => {
            Row::new([if guess.chosen.is_empty() { "abstain" } else { "guess" }.dim(), guess.title.clone().into()])
        }
    };
    let table = Table::new(app.items.iter().map(row).collect_vec(), [Length(7), Fill(1)]);
    list(frame, list_area, app, "To judge and to inspect", table, 0);

    let explanation = app.board.open.as_ref().and_then(|open| open.explanation.clone()).filter(|_| app.is_open());
    match (app.items.get(app.row).cloned(), explanation) {
        (Some(Item::Guess(_)), Some(explanation)) => explain(frame, right, &explanation),
        (Some(Item::Dispute(dispute)), _) => {
            ask(
                frame,
                right,
                app,
                format!(
                    "Is {} at fault in {}? {}.",
                    dispute.claim.method.name,
                    dispute.claim.title,
                    dispute.views.join("; ")
                ),
            );
        }
        (Some(Item::Audit(claim)), _) => {
            ask(
                frame,
                right,
                app,
                format!("The model guesses that {} is at fault in {}. Is it?", claim.method.name, claim.title),
            );
        }
        (Some(_), None) => frame.render_widget(pane("…", false), right),
        (None, _) => frame.render_widget(
            wrapped("No failure is unanswered, and nothing is disputed.").block(pane("Nothing to judge", false)),
            right,
        ),
    }
}

fn ask(frame: &mut Frame, area: Rect, app: &mut App, question: String) {
    let question = wrapped(question);
    let [top, rest] =
        Layout::vertical([Length(question.line_count(area.width.saturating_sub(4)) as u16 + 2), Fill(1)]).areas(area);
    frame.render_widget(question.block(pane("Question", false)), top);
    let claimed = app.items[app.row].claim().map(|claim| &claim.method);
    if app.is_open() && app.listing.as_ref().map(|listing| &listing.method) == claimed {
        source::draw(frame, rest, app);
    }
}

fn explain(frame: &mut Frame, area: Rect, explanation: &Explanation) {
    let block = pane(format!("Probabilities · {}", explanation.title), false);
    let lines = report::review::verdict(explanation)
        .into_iter()
        .chain(report::review::dropped(explanation))
        .map(Line::from)
        .collect_vec();
    let inner = block.inner(area);
    let [chart_area, text_area] =
        Layout::vertical([Fill(1), Length((lines.len() as u16).min(inner.height / 2))]).areas(inner);
    frame.render_widget(block, area);
    frame.render_widget(Paragraph::new(lines), text_area);

    let bars = (1..).map(f64::from).zip(explanation.probabilities.iter().copied()).take(CHARTED).collect_vec();
    let (chosen, others) = bars.split_at(explanation.chosen.len().min(bars.len()));
    let (end, top) = (bars.len() as f64 + 0.5, bars.first().map_or(1.0, |first| first.1));
    let components = explanation.mixture.iter().flat_map(|fit| &fit.components);
    let means = components.map(|component| [(0.5, component.mean), (end, component.mean)]).collect_vec();
    let level = |(mean, (name, colour))| {
        Dataset::default().data(mean).name(name).graph_type(GraphType::Line).marker(Marker::Braille).fg(colour)
    };
    let bar = |bars, marker| Dataset::default().data(bars).graph_type(GraphType::Bar).marker(marker);
    let levels =
        means.iter().map(|mean| &mean[..]).zip([("low mean", Color::Cyan), ("high mean", Color::Magenta)]).map(level);
    let datasets = levels.chain([bar(others, Marker::Dot), bar(chosen, Marker::Block).name("chosen").red()]).collect();
    let chart = Chart::new(datasets)
        .x_axis(
            Axis::default()
                .bounds([0.5, end])
                .labels(["1".into(), format!("rank {}", bars.len())])
                .style(Style::new().dim()),
        )
        .y_axis(
            Axis::default()
                .bounds([0.0, top])
                .labels(["0".into(), format!("{:.0}%", 100.0 * top)])
                .style(Style::new().dim()),
        )
        .hidden_legend_constraints((Percentage(40), Percentage(70)));
    frame.render_widget(chart, chart_area);
}
