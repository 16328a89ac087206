//! Shows values from inside an entry point's last run.

use lens_ide::values::{Observation, Pick, Question};
use lens_ide::{Entry, Fault, Trial};
use tower_lsp::lsp_types::{MessageType, ShowDocumentParams, request::ShowDocument};

use super::Arguments;
use super::task::Task;
use crate::lsp::snapshot::Answer;
use crate::lsp::values::Observable;
use crate::lsp::{Server, Snapshot};
use crate::worker::Inquiry;

/// The variable at the arguments' place, in their call and iteration.
pub(in crate::lsp) async fn observe(
    server: &Server,
    arguments: &Arguments,
    wants_picture: bool,
) -> Answer<(Observable, Observation)> {
    let variable = server.read_newest(arguments.clone(), |snapshot, arguments| {
        let span = arguments.at.map(|at| snapshot.span(&at.uri, at.range));
        let variable = span.and_then(|span| snapshot.observable(span.file, span.range.start()));
        variable.ok_or_else(|| Fault::Environment.because("This is no variable of a run that is up to date."))
    });
    let variable = variable.await?;
    let pick =
        Pick { call: arguments.call, iteration: arguments.iteration.clone().unwrap_or_default(), ..Pick::default() };
    let is_as_in_hover = pick == Pick::default() && !wants_picture;
    let glimpsed = if is_as_in_hover { server.glimpse(&variable).await } else { None };
    let observation = match glimpsed {
        Some(Ok(known)) => known,
        _ => inquire(server, &variable.entry, server.picking(&variable, pick, wants_picture)).await?,
    };
    if !observation.lines.is_empty() {
        server.keep_value(&variable, &observation);
    }
    Ok((variable, observation))
}

pub(super) async fn show(server: &Server, arguments: Arguments) -> Answer<()> {
    let (_, observation) = observe(server, &arguments, false).await?;
    server.client.show_message(MessageType::INFO, observation.text()).await;
    Ok(())
}

/// Offers the neighbouring iterations until the user has seen enough.
pub(super) async fn pick(server: &Server, mut arguments: Arguments) -> Answer<()> {
    loop {
        let (_, observation) = observe(server, &arguments, false).await?;
        let (titles, mut picks): (Vec<String>, Vec<Pick>) = observation.neighbours().into_iter().unzip();
        let Some(chosen) = server.choose(observation.text(), titles).await else { return Ok(()) };
        let Pick { call, iteration, .. } = picks.swap_remove(chosen);
        (arguments.call, arguments.iteration) = (call, Some(iteration));
    }
}

pub(super) async fn draw(server: &Server, arguments: Arguments) -> Answer<()> {
    let (variable, observation) = observe(server, &arguments, true).await?;
    let picture = observation.picture.ok_or_else(|| Fault::Environment.because("This value cannot be drawn."))?;
    let name =
        observation.lines[0].split(' ').next().unwrap_or_default().replace(|it: char| !it.is_alphanumeric(), "_");
    show_page(server, &variable.entry, &format!("{name}.svg"), &picture).await
}

pub(super) async fn traces(server: &Server, arguments: Arguments) -> Answer<()> {
    let entry = server.entry(&arguments).await?;
    let observation = inquire(server, &entry, inquiry(server, &entry, Question::Traces).await?).await?;
    show_traces(server, &entry, &observation).await
}

pub(super) async fn first_nan(server: &Server, arguments: Arguments) -> Answer<()> {
    let entry = server.entry(&arguments).await?;
    let observation = inquire(server, &entry, inquiry(server, &entry, Question::FirstNan).await?).await?;
    server.follow(&entry, &observation);
    server.client.show_message(MessageType::INFO, observation.text().replace('`', "")).await;
    let location = server.read_newest((entry, observation), |snapshot, (entry, observation)| {
        let place =
            observation.trace.first().filter(|_| snapshot.workbench.fresh_trial(&snapshot.db, &entry).is_some());
        Ok(place.and_then(|place| snapshot.location(place.span(&snapshot.db))))
    });
    if let Some(at) = location.await?.filter(|_| server.options().client.shows_documents) {
        let selection = Some(at.range);
        server.tell::<ShowDocument>(ShowDocumentParams {
            uri: at.uri,
            external: None,
            take_focus: Some(true),
            selection,
        });
    }
    Ok(())
}

/// On the selected input, which need not have run.
pub(super) async fn check_derivative(server: &Server, arguments: Arguments) -> Answer<()> {
    server.require_trust()?;
    let entry = server.entry(&arguments).await?;
    let inquiry = server.read_newest((entry.clone(), arguments.at), |snapshot, (entry, at)| {
        let Snapshot { db, workbench, options, .. } = snapshot;
        let no_input = || Fault::Environment.because(format_args!("Select an input for `{}` first.", entry.name));
        let question = Question::Derivatives(at.map(|at| lens_ide::Place::new(db, snapshot.span(&at.uri, at.range))));
        let input = workbench.input(db, &entry).ok_or_else(no_input)?;
        Ok(Inquiry::new(db, &entry, input, &crate::engine::Settings::profiling(options.device()), question))
    });
    let observation = inquire(server, &entry, inquiry.await?).await?;
    let kind = if observation.is_wrong { MessageType::WARNING } else { MessageType::INFO };
    server.client.show_message(kind, observation.text().replace('`', "")).await;
    Ok(())
}

/// What follows a run that the user has asked for: its traces, and the variables where a check has failed. Gives the trial
/// with those, if there are any.
pub(super) async fn after_run(server: &Server, task: &Task, entry: &Entry, mut trial: Trial) -> Answer<Option<Trial>> {
    let failure = trial.outcome.as_ref().err();
    if failure.is_some_and(|failure| failure.fault != Fault::Program || failure.trace.is_empty()) {
        return Ok(None);
    }
    let has_traces = server.read_newest(entry.clone(), |Snapshot { db, .. }, entry| Ok(entry.has_traces(db))).await?;
    if has_traces && let Ok(inquiry) = inquiry(server, entry, Question::Traces).await {
        let Some(traces) = task.inquire(inquiry).await else { return Ok(None) };
        show_traces(server, entry, &traces?).await?;
    }
    let Err(failure) = &mut trial.outcome else { return Ok(None) };
    let Ok(inquiry) = inquiry(server, entry, Question::Failure(failure.trace[0].clone())).await else {
        return Ok(None);
    };
    let Some(Ok(observation)) = task.inquire(inquiry).await else { return Ok(None) };
    server.follow(entry, &observation);
    failure.add_details(&observation.text());
    Ok(Some(trial))
}

async fn inquiry(server: &Server, entry: &Entry, question: Question) -> Answer<Inquiry> {
    server.require_trust()?;
    server
        .read_newest((entry.clone(), question), |snapshot, (entry, question)| snapshot.inquiry(&entry, question))
        .await
}

/// As a task that the user can watch and cancel.
async fn inquire(server: &Server, entry: &Entry, inquiry: Inquiry) -> Answer<Observation> {
    server.require_open(entry)?;
    let is_busy = || Fault::Environment.because(format_args!("`{}` is running already.", entry.name));
    let task = Task::claim(server, entry).ok_or_else(is_busy)?;
    let (server, entry) = (server.clone(), entry.clone());
    // A request that the editor cancels is dropped, and a task that never finished would block its entry point for good.
    let inquiring = tokio::spawn(async move {
        let outcome = task.inquire(inquiry).await;
        if let Some(cause) = task.finish().await {
            tokio::spawn(async move { super::run::start(&server, entry, cause).await.ok() });
        }
        outcome
    });
    let outcome = inquiring.await.map_err(|error| Fault::Compiler.because(error))?;
    Ok(outcome.ok_or_else(|| Fault::Environment.because("It was cancelled."))??)
}

async fn show_traces(server: &Server, entry: &Entry, traces: &Observation) -> Answer<()> {
    let text = if traces.lines.is_empty() { "-- The run reaches no trace.".to_owned() } else { traces.text() };
    show_page(server, entry, "traces.txt", &(text + "\n")).await
}

async fn show_page(server: &Server, entry: &Entry, suffix: &str, text: &str) -> Answer<()> {
    let name = server.state().current.page_name(entry, suffix);
    server.show(server.write_report(&name, text).await?, None).await;
    Ok(())
}
