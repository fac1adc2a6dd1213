//! How a source or receiver is reached: TLS, headers and credentials. Secrets stay in files, which the host reads.

use std::path::{Path, PathBuf};

use url::Url;

use super::Template;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{PolicySet, ReceiverKind, Section};
use crate::diagnostic::Diagnostic;
use crate::metrics::Name;

pub const KEYS: Table = Table {
    what: "a connection",
    keys: &[
        Key::new("tls", Shape::Keys(&TLS), "TLS settings."),
        Key::new("headers", Shape::Map(&Shape::Secret), "Headers to send."),
        Key::new("header_files", Shape::Map(&Shape::Secret), "Headers whose values are read from files.")
            .names_a_file(),
        Key::new("bearer_token_file", Shape::Secret, "A file that holds a bearer token.").names_a_file(),
        Key::new("basic_auth", Shape::Keys(&BASIC_AUTH), "A user and a password, in place of a bearer token."),
        Key::new(
            "oauth2",
            Shape::Keys(&OAUTH2),
            "[Client credentials](connections.md#oauth2), to get bearer tokens with.",
        ),
    ],
    includes: &[],
};

const TLS: Table = Table {
    what: "`tls`",
    keys: &[
        Key::new("ca_file", Shape::Text, "The authorities to trust, or the server's own certificate, as PEM.")
            .names_a_file(),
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

const OAUTH2: Table = Table {
    what: "`oauth2`",
    keys: &[
        Key::new("token_url", Shape::Url, "Where tokens are asked for.").required(),
        Key::new("client_id", Shape::Text, "The client.").required(),
        Key::new("client_secret_file", Shape::Secret, "A file that holds its secret.").names_a_file().required(),
        Key::new("scopes", Shape::List(&Shape::Text), "The scopes to ask for."),
        Key::new("endpoint_params", Shape::Map(&Shape::Secret), "Further fields of the request, such as `audience`."),
        Key::new("tls", Shape::Keys(&TLS), "TLS settings for `token_url`.").derived_default("the files of `tls`"),
    ],
    includes: &[],
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connection {
    pub tls: Tls,
    pub headers: Vec<(String, Template)>,
    pub header_files: Vec<(String, PathBuf)>,
    pub bearer_token_file: Option<PathBuf>,
    /// A user name and the file of its password.
    pub basic_auth: Option<(String, PathBuf)>,
    pub oauth2: Option<Box<OAuth2>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<[PathBuf; 2]>,
    pub insecure_skip_verify: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OAuth2 {
    pub token_url: Url,
    pub client_id: String,
    pub client_secret_file: PathBuf,
    pub scopes: Vec<String>,
    pub endpoint_params: Vec<(String, String)>,
    pub tls: Tls,
}

impl Connection {
    /// Whether a server takes both for the same sender. Whom they trust has no bearing on that.
    pub(super) fn has_same_account(&self, other: &Connection) -> bool {
        fn same_items<T: PartialEq>(one: &[T], other: &[T]) -> bool {
            one.len() == other.len() && one.iter().all(|item| other.contains(item))
        }
        let [own, theirs] = [self, other].map(|connection| {
            let user = connection.basic_auth.as_ref().map(|(user, _)| user);
            let client = connection.oauth2.as_ref().map(|oauth2| &oauth2.client_id);
            (&connection.bearer_token_file, user, client)
        });
        own == theirs
            && same_items(&self.headers, &other.headers)
            && same_items(&self.header_files, &other.header_files)
    }

    /// Each with the key that names it.
    fn files(&self) -> Vec<(&'static str, &Path)> {
        let mut files: Vec<_> = self.tls.files().map(|file| ("tls", file)).collect();
        files.extend(self.header_files.iter().map(|(_, file)| ("header_files", file)));
        files.extend(self.basic_auth.iter().map(|(_, file)| ("password_file", file)));
        files.extend(self.bearer_token_file.iter().map(|file| ("bearer_token_file", file)));
        if let Some(oauth2) = &self.oauth2 {
            files.extend(oauth2.tls.files().map(|file| ("tls", file)));
            files.push(("client_secret_file", &oauth2.client_secret_file));
        }
        files.into_iter().map(|(key, file)| (key, file.as_path())).collect()
    }

    /// The names of the hosts that it talks to on behalf of these URLs.
    pub(super) fn hosts(&self, urls: &[Url]) -> Vec<String> {
        let urls = urls.iter().chain(self.oauth2.iter().map(|oauth2| &oauth2.token_url));
        urls.filter_map(Url::host_str).map(String::from).collect()
    }

    pub(super) fn read(fields: &Fields) -> Connection {
        fields.at_most_one_of(&["bearer_token_file", "basic_auth", "oauth2"]);
        let tls = Tls::read(&fields.nested_or_empty("tls"));
        Connection {
            headers: fields.optional("headers", |node| headers(node, header_value)).unwrap_or_default(),
            header_files: fields.optional("header_files", |node| headers(node, Node::path)).unwrap_or_default(),
            bearer_token_file: fields.optional("bearer_token_file", Node::path),
            basic_auth: fields.nested("basic_auth").and_then(|auth| basic_auth(&auth)),
            oauth2: fields.nested("oauth2").and_then(|oauth2| OAuth2::read(&oauth2, &tls)).map(Box::new),
            tls,
        }
    }
}

impl Tls {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.ca_file.iter().chain(self.identity.iter().flatten())
    }

    fn read(fields: &Fields) -> Tls {
        Tls {
            ca_file: fields.optional("ca_file", Node::path),
            identity: identity(fields),
            insecure_skip_verify: fields.value("insecure_skip_verify", Node::truth),
        }
    }
}

impl OAuth2 {
    fn read(fields: &Fields, outer: &Tls) -> Option<OAuth2> {
        let token_url = fields.optional("token_url", Node::url);
        let client_id = fields.optional("client_id", Node::string);
        let client_secret_file = fields.optional("client_secret_file", Node::path);
        let scopes = fields.list("scopes", Node::string).unwrap_or_default();
        let endpoint_params = fields.optional("endpoint_params", texts).unwrap_or_default();
        // The secret lasts far longer than a token, so it goes to an unverified server only where that is asked for.
        let inherited = || Tls { insecure_skip_verify: false, ..outer.clone() };
        let tls = fields.nested("tls").map_or_else(inherited, |own| Tls::read(&own));
        Some(OAuth2 {
            token_url: token_url?,
            client_id: client_id?,
            client_secret_file: client_secret_file?,
            scopes,
            endpoint_params,
            tls,
        })
    }
}

/// A token, password, key or certificate, and where it is named.
pub struct CredentialFile<'a> {
    pub section: Section,
    pub name: &'a Name,
    pub key: &'static str,
    pub path: &'a Path,
}

impl PolicySet {
    pub fn credential_files(&self) -> Vec<CredentialFile<'_>> {
        let mut files = Vec::new();
        let mut add = |section, name, named: Vec<_>| {
            files.extend(named.into_iter().map(|(key, path)| CredentialFile { section, name, key, path }));
        };
        for source in self.sources.iter() {
            add(Section::Sources, &source.name, source.connection.files());
        }
        for receiver in &self.receivers {
            add(Section::Receivers, &receiver.name, receiver.connection.files());
            if let ReceiverKind::Webhook(webhook) = &receiver.kind {
                add(Section::Receivers, &receiver.name, webhook.files());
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

fn texts(node: &Node) -> Parsed<Vec<(String, String)>> {
    node.entries()?.iter().map(|entry| Ok((entry.key.to_string(), entry.value.string()?))).collect()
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
