//! The message that holds the files.

use std::sync::Arc;

use prost::Message;

use crate::diagnostic::SourceFile;
use crate::policy::Texts;

#[derive(Message)]
pub struct PolicyTexts {
    #[prost(message, repeated, tag = 1)]
    pub policies: Vec<File>,
    #[prost(message, repeated, tag = 2)]
    pub scripts: Vec<File>,
}

#[derive(Message)]
pub struct File {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub text: String,
    #[prost(string, optional, tag = 3)]
    pub team: Option<String>,
}

impl PolicyTexts {
    pub fn new(files: &Texts, text_of: impl Fn(&SourceFile) -> String) -> PolicyTexts {
        let stored = |file: &Arc<SourceFile>| File {
            name: file.name.clone(),
            text: text_of(file),
            team: file.team.as_deref().map(String::from),
        };
        let [policies, scripts] = files.each_ref().map(|files| files.iter().map(stored).collect());
        PolicyTexts { policies, scripts }
    }

    pub fn into_live(self) -> Texts {
        let live = |File { name, text, team }| SourceFile::of_team(team.map(Into::into), name, text);
        [self.policies, self.scripts].map(|files| files.into_iter().map(live).collect())
    }
}
