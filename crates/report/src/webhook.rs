//! Telling a Teams channel that a run failed.

use std::error::Error;
use std::time::Duration;

use lakewarden_estate::is_private;
use lakewarden_history::{Row, Run};
use reqwest::{Client, StatusCode, header, redirect};
use serde_json::{Value, json};
use url::Url;

use crate::plain;
use crate::runs::has_failed;

const VARIABLE: &str = "LAKEWARDEN_WEBHOOK_URL";
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
const TIMEOUT: Duration = Duration::from_secs(15);
/// Teams refuses a message of over 28 KB, and JSON may double a text's size.
const MOST_FAILURES: usize = 10;
const LONGEST_TEXT: usize = 400;

/// Its address is a secret, so this has no `Debug`, and no error holds any part of it.
pub struct Webhook(Url);

impl Webhook {
    pub fn from_env() -> Result<Option<Self>, String> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Ok(None),
            text => match Url::parse(text) {
                Ok(url) if is_private(&url) => Ok(Some(Self(url))),
                _ => Err(format!("{VARIABLE} must be an https:// address")),
            },
        }
    }

    /// Blocks, so must not be called from inside an asynchronous runtime.
    pub fn send(&self, run: &Run) -> Result<(), String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|error| error.to_string())?.block_on(self.post(card(run).to_string()))
    }

    async fn post(&self, body: String) -> Result<(), String> {
        let mut builder = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
        if self.0.scheme() == "http" {
            builder = builder.no_proxy().tls_built_in_root_certs(false);
        }
        let client = builder.build().map_err(cause)?;
        let mut pauses = PAUSES.into_iter();
        loop {
            let request =
                client.post(self.0.clone()).header(header::CONTENT_TYPE, "application/json");
            let status = request.body(body.clone()).send().await.map_err(cause)?.status();
            let may_pass = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            match pauses.next() {
                _ if status.is_success() => return Ok(()),
                Some(pause) if may_pass => tokio::time::sleep(pause).await,
                _ => return Err(format!("it answered {status}")),
            }
        }
    }
}

/// Only the kind of failure: a certificate's error, for one, would name the host.
fn cause(error: reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    let kind = causes.filter_map(|cause| cause.downcast_ref()).map(std::io::Error::kind).last();
    match kind {
        _ if error.is_timeout() => "it did not answer in time".into(),
        Some(kind) => format!("it could not be reached ({kind})"),
        None => "it could not be reached".into(),
    }
}

/// An Adaptive Card. Text runs are the one kind of text there that is not read as Markdown.
fn card(run: &Run) -> Value {
    let line = |bold: &str, rest: &str| {
        let bold = json!({ "type": "TextRun", "text": shortened(bold), "weight": "Bolder" });
        let rest = json!({ "type": "TextRun", "text": format!(" {}", shortened(rest)) });
        json!({ "type": "RichTextBlock", "inlines": [bold, rest] })
    };
    let head = &run.head;
    let title =
        format!("lakewarden {}: {}", head.command, head.status.as_deref().unwrap_or_default());
    let mut body = vec![
        json!({ "type": "TextBlock", "text": title, "size": "Large", "color": "Attention", "wrap": true }),
        line(&head.name, head.summary.as_deref().or(head.message.as_deref()).unwrap_or_default()),
    ];
    let failures: Vec<&Row> = run.rows.iter().filter(|row| has_failed(row)).collect();
    for row in failures.iter().take(MOST_FAILURES) {
        body.push(line(&row.name, row.message.as_deref().unwrap_or_default()));
    }
    if let unlisted @ 1.. = failures.len().saturating_sub(MOST_FAILURES) {
        body.push(line(&unlisted.to_string(), "more are not listed."));
    }
    let host = head.host.as_deref().unwrap_or("an unknown machine");
    body.push(line("Run", &format!("{} on {host}", head.run_id)));
    let content = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
    });
    let kind = "application/vnd.microsoft.card.adaptive";
    json!({ "type": "message", "attachments": [{ "contentType": kind, "contentUrl": null, "content": content }] })
}

fn shortened(text: &str) -> String {
    let text = plain(&text.replace('\n', " "));
    match text.floor_char_boundary(LONGEST_TEXT) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text,
    }
}
