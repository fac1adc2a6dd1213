//! How a source or receiver is reached: TLS, headers and credentials. Secrets stay in files, which the host reads.

use std::path::{Path, PathBuf};

use super::Template;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{PolicySet, ReceiverKind};
use crate::diagnostic::Diagnostic;

pub const KEYS: Table = Table {
    what: "a connection",
    keys: &[
        Key::new("tls", Shape::Keys(&TLS), "TLS settings."),
        Key::new("headers", Shape::Map(&Shape::Secret), "Headers to send."),
        Key::new("header_files", Shape::Map(&Shape::Secret), "Headers whose values are read from files.")
            .names_a_file(),
        Key::new("bearer_token_file", Shape::Secret, "A file that holds a bearer token.").names_a_file(),
        Key::new("basic_auth", Shape::Keys(&BASIC_AUTH), "HTTP basic authentication, in place of a bearer token."),
    ],
    includes: &[],
};

const TLS: Table = Table {
    what: "`tls`",
    keys: &[
        Key::new("ca_file", Shape::Text, "The authorities to trust, as PEM.").names_a_file(),
        Key::new("cert_file", Shape::Text, "A client certificate, as PEM.").names_a_file(),
        Key::new("key_file", Shape::Secret, "The key of that certificate.").names_a_file(),
        Key::new("insecure_skip_verify", Shape::Truth, "Takes any server certificate.").default("false"),
    ],
    includes: &[],
};

const BASIC_AUTH: Table = Table {
    what: "`basic_auth`",
    keys: &[
        Key::new("username", Shape::Text, "The user.").required(),
        Key::new("password_file", Shape::Secret, "A file that holds the password.").names_a_file().required(),
    ],
    includes: &[],
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connection {
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<[PathBuf; 2]>,
    pub insecure_skip_verify: bool,
    pub headers: Vec<(String, Template)>,
    pub header_files: Vec<(String, PathBuf)>,
    pub bearer_token_file: Option<PathBuf>,
    /// A user name and the file of its password.
    pub basic_auth: Option<(String, PathBuf)>,
}

impl Connection {
    fn files(&self) -> impl Iterator<Item = &Path> {
        let tls = self.ca_file.iter().chain(self.identity.iter().flatten());
        let named = self.header_files.iter().chain(&self.basic_auth).map(|(_, file)| file);
        tls.chain(named).chain(&self.bearer_token_file).map(PathBuf::as_path)
    }

    pub(super) fn read(fields: &Fields) -> Connection {
        fields.at_most_one_of(&["bearer_token_file", "basic_auth"]);
        let tls = fields.nested_or_empty("tls");
        Connection {
            ca_file: tls.optional("ca_file", Node::path),
            identity: identity(&tls),
            insecure_skip_verify: tls.value("insecure_skip_verify", Node::truth),
            headers: fields.optional("headers", |node| headers(node, header_value)).unwrap_or_default(),
            header_files: fields.optional("header_files", |node| headers(node, Node::path)).unwrap_or_default(),
            bearer_token_file: fields.optional("bearer_token_file", Node::path),
            basic_auth: fields.nested("basic_auth").and_then(|auth| basic_auth(&auth)),
        }
    }
}

impl PolicySet {
    /// The tokens, passwords, keys and certificates that its sources and receivers name.
    pub fn credential_files(&self) -> Vec<&Path> {
        let mut files: Vec<&Path> = self.sources.iter().flat_map(|source| source.connection.files()).collect();
        for receiver in &self.receivers {
            files.extend(receiver.connection.files());
            if let ReceiverKind::Webhook(webhook) = &receiver.kind {
                files.extend(webhook.secret_file.as_deref());
                files.extend(webhook.body.iter().flat_map(|body| &body.files).map(|(_, file)| file.as_path()));
            }
        }
        files
    }
}

/// A certificate and its key come together or not at all.
fn identity(tls: &Fields) -> Option<[PathBuf; 2]> {
    if !tls.has("cert_file") && !tls.has("key_file") {
        return None;
    }
    let certificate = tls.required("cert_file", Node::path);
    let key = tls.required("key_file", Node::path);
    Some([certificate?, key?])
}

fn basic_auth(fields: &Fields) -> Option<(String, PathBuf)> {
    fields.optional("username", Node::string).zip(fields.optional("password_file", Node::path))
}

fn headers<T>(node: &Node, read: fn(&Node) -> Parsed<T>) -> Parsed<Vec<(String, T)>> {
    let mut headers = Vec::new();
    for Entry { key, key_span, value } in node.entries()? {
        if !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(Diagnostic::error(key_span, "this is not a header name").into());
        }
        headers.push((key.to_string(), read(value)?));
    }
    Ok(headers)
}

fn header_value(node: &Node) -> Parsed<Template> {
    if node.text()?.contains(char::is_control) {
        Err(node.error("a header is one line of text").into())
    } else {
        node.template()
    }
}
