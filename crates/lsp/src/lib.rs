//! The language server. A second thread assembles each new text, so no answer waits for that.

mod analysis;
mod answers;
mod names;
mod text;

use analysis::Analysis;
use answers::View;
use ls_types::notification::{
    self, DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    Notification as _, PublishDiagnostics,
};
use ls_types::request::{
    self, Completion, GotoDefinition, HoverRequest, InlayHintRefreshRequest, InlayHintRequest,
    Request as _,
};
use ls_types::{
    CompletionOptions, InitializeParams, InitializeResult, OneOf, PublishDiagnosticsParams,
    ServerCapabilities, ServerInfo, TextDocumentSyncKind, TextDocumentSyncOptions, Uri,
};
use lsp_server::{Connection, ErrorCode, Message, Notification, ProtocolError, Request, Response};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::{io, thread};
use wavesmith_isa::Target;

/// As much as a main thread has, for which the assembler's limits are set.
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Settings {
    /// For a source that names none.
    pub target: Target,
    pub include_directories: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
}

struct Document {
    text: Arc<str>,
    version: i32,
    /// The last that had no error.
    analysis: Option<Arc<Analysis>>,
}

type Documents = Arc<Mutex<FxHashMap<Uri, Document>>>;

/// Serves an editor on standard input and output, until it says to end.
pub fn serve(settings: Settings) -> io::Result<()> {
    let (connection, _) = Connection::stdio();
    let failed = |error: ProtocolError| io::Error::other(error.to_string());
    let (id, parameters) = connection.initialize_start().map_err(failed)?;
    let about = serde_json::to_value(about())?;
    connection.initialize_finish(id, about).map_err(failed)?;

    let (documents, (changes, changed)) = (Documents::default(), mpsc::channel());
    let sender = connection.sender.clone();
    let analyst = Analyst {
        documents: documents.clone(),
        settings: settings.clone(),
        refreshes_hints: refreshes_hints(parameters) == Some(true),
        send: Box::new(move |message| _ = sender.send(message)),
    };
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || analyst.run(changed))?;

    for message in &connection.receiver {
        match message {
            Message::Request(request)
                if connection.handle_shutdown(&request).map_err(failed)? =>
            {
                return Ok(());
            }
            Message::Request(request) => {
                let editor = Editor {
                    documents: &documents,
                    settings: &settings,
                };
                _ = connection.sender.send(editor.answer(request).into());
            }
            Message::Notification(Notification { method, params }) => {
                match take_in(&method, params, &documents) {
                    Ok(changed) => changed.into_iter().for_each(|uri| _ = changes.send(uri)),
                    // A notification has no answer, and editors show standard error in their logs.
                    Err(error) => eprintln!("wavesmith: `{method}`: {error}"),
                }
            }
            Message::Response(_) => {}
        }
    }
    Err(io::Error::other(
        "the editor left without a shutdown, or sent what is no message",
    ))
}

fn about() -> InitializeResult {
    let whole_texts = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..Default::default()
    };
    InitializeResult {
        capabilities: ServerCapabilities {
            text_document_sync: Some(whole_texts.into()),
            completion_provider: Some(CompletionOptions::default()),
            hover_provider: Some(true.into()),
            definition_provider: Some(OneOf::Left(true)),
            inlay_hint_provider: Some(OneOf::Left(true)),
            ..Default::default()
        },
        server_info: Some(ServerInfo {
            name: "wavesmith".into(),
            version: Some(env!("CARGO_PKG_VERSION").into()),
        }),
        ..Default::default()
    }
}

/// Whether the editor can be told to ask for inlay hints again.
fn refreshes_hints(parameters: serde_json::Value) -> Option<bool> {
    let InitializeParams { capabilities, .. } = serde_json::from_value(parameters).ok()?;
    capabilities.workspace?.inlay_hint?.refresh_support
}

/// Gives the documents to analyse again.
fn take_in(
    method: &str,
    parameters: serde_json::Value,
    documents: &Documents,
) -> serde_json::Result<Vec<Uri>> {
    fn read<N: notification::Notification>(
        value: serde_json::Value,
    ) -> serde_json::Result<N::Params> {
        serde_json::from_value(value)
    }
    let mut documents = documents.lock();
    let (uri, version, text) = match method {
        DidOpenTextDocument::METHOD => {
            let opened = read::<DidOpenTextDocument>(parameters)?.text_document;
            (opened.uri, opened.version, opened.text)
        }
        DidChangeTextDocument::METHOD => {
            let mut edit = read::<DidChangeTextDocument>(parameters)?;
            let Some(last) = edit.content_changes.pop() else {
                return Ok(Vec::new());
            };
            (
                edit.text_document.uri,
                edit.text_document.version,
                last.text,
            )
        }
        DidCloseTextDocument::METHOD => {
            let uri = read::<DidCloseTextDocument>(parameters)?.text_document.uri;
            documents.remove(&uri);
            return Ok(vec![uri]);
        }
        // Another document may include it.
        DidSaveTextDocument::METHOD => {
            let saved = read::<DidSaveTextDocument>(parameters)?.text_document.uri;
            return Ok(documents
                .keys()
                .filter(|uri| **uri != saved)
                .cloned()
                .collect());
        }
        _ => return Ok(Vec::new()),
    };
    let document = Document {
        text: text.into(),
        version,
        analysis: documents.remove(&uri).and_then(|old| old.analysis),
    };
    documents.insert(uri.clone(), document);
    Ok(vec![uri])
}

/// What the editor has open.
struct Editor<'a> {
    documents: &'a Documents,
    settings: &'a Settings,
}

impl Editor<'_> {
    fn answer(&self, request: Request) -> Response {
        match &*request.method {
            Completion::METHOD => respond::<Completion>(request, |asked| {
                let place = asked.text_document_position;
                let items = self.view(&place.text_document.uri, |view| {
                    view.completion(place.position)
                });
                items.map(Into::into)
            }),
            HoverRequest::METHOD => respond::<HoverRequest>(request, |asked| {
                let place = asked.text_document_position_params;
                self.view(&place.text_document.uri, |view| view.hover(place.position))
            }),
            GotoDefinition::METHOD => respond::<GotoDefinition>(request, |asked| {
                let place = asked.text_document_position_params;
                let found = self.view(&place.text_document.uri, |view| {
                    view.definition(place.position)
                });
                found.map(Into::into)
            }),
            InlayHintRequest::METHOD => respond::<InlayHintRequest>(request, |asked| {
                self.view(&asked.text_document.uri, |view| {
                    view.inlay_hints(asked.range)
                })
            }),
            method => {
                let message = format!("there is no method `{method}`");
                Response::new_err(request.id, ErrorCode::MethodNotFound as i32, message)
            }
        }
    }

    fn view<T>(&self, uri: &Uri, look: impl FnOnce(&View) -> Option<T>) -> Option<T> {
        let (text, analysis) = (self.documents.lock().get(uri))
            .map(|known| (known.text.clone(), known.analysis.clone()))?;
        look(&View {
            path: text::path_of(uri),
            text: &text,
            analysis: analysis.as_deref(),
            settings: self.settings,
        })
    }
}

fn respond<R: request::Request>(
    Request { id, params, .. }: Request,
    answer: impl FnOnce(R::Params) -> R::Result,
) -> Response {
    match serde_json::from_value(params) {
        Ok(asked) => Response::new_ok(id, answer(asked)),
        Err(error) => Response::new_err(id, ErrorCode::InvalidParams as i32, error.to_string()),
    }
}

struct Analyst {
    documents: Documents,
    settings: Settings,
    refreshes_hints: bool,
    send: Box<dyn Fn(Message) + Send>,
}

impl Analyst {
    fn run(self, changed: mpsc::Receiver<Uri>) {
        for (serial, first) in (0..).zip(&changed) {
            // Only the newest text of each matters.
            let uris = std::collections::BTreeSet::from_iter(
                [first].into_iter().chain(changed.try_iter()),
            );
            uris.iter().for_each(|uri| self.analyse(uri));
            if self.refreshes_hints {
                (self.send)(
                    Request::new(serial.into(), InlayHintRefreshRequest::METHOD.into(), ()).into(),
                );
            }
        }
    }

    fn analyse(&self, uri: &Uri) {
        let known = self
            .documents
            .lock()
            .get(uri)
            .map(|known| (known.text.clone(), known.version));
        let mut parameters = PublishDiagnosticsParams::new(uri.clone(), Vec::new(), None);
        if let Some((text, version)) = known {
            // A bug of ours must not end the diagnostics for the rest of the session.
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                analysis::analyse(uri, text, &self.settings)
            }));
            let Ok((analysis, diagnostics)) = outcome else {
                return;
            };
            if let (Some(document), Some(analysis)) = (self.documents.lock().get_mut(uri), analysis)
            {
                document.analysis = Some(analysis.into());
            }
            (parameters.diagnostics, parameters.version) = (diagnostics, Some(version));
        }
        (self.send)(Notification::new(PublishDiagnostics::METHOD.into(), parameters).into());
    }
}
