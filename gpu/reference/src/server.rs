//! A running server executable, which answers one command at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use crate::Error;
use crate::workspace::Workspace;

const DONE: &str = "%%% OK";
const FAILURE: &str = "%%% FAILURE";

pub(crate) struct Server<'a> {
    pub workspace: &'a Workspace,
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl<'a> Server<'a> {
    pub fn start(workspace: &'a Workspace, arguments: &[String]) -> Result<Server<'a>, Error> {
        let mut command = workspace.command(&workspace.folder.join(crate::build::EXECUTABLE))?;
        let mut child = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        let mut server = Server { workspace, child, replies };
        server.listen(|_| {})?;
        Ok(server)
    }

    /// The lines of the reply.
    pub fn ask(&mut self, words: &[&str]) -> Result<Vec<String>, Error> {
        let mut lines = Vec::new();
        self.tell(words, |line| lines.push(line.to_owned()))?;
        Ok(lines)
    }

    /// Passes on each line of the reply, which may be a log that is too long to keep.
    pub fn tell(&mut self, words: &[&str], hear: impl FnMut(&str)) -> Result<(), Error> {
        let quoted = |word: &&str| if word.contains(' ') { format!("\"{word}\"") } else { word.to_string() };
        let line = words.iter().map(quoted).collect::<Vec<_>>().join(" ") + "\n";
        // If it has died, listening tells why.
        _ = self.child.stdin.as_mut().expect("it is piped").write_all(line.as_bytes());
        self.listen(hear)
    }

    fn listen(&mut self, mut hear: impl FnMut(&str)) -> Result<(), Error> {
        let mut bytes = Vec::new();
        let mut failure: Option<String> = None;
        while self.replies.read_until(b'\n', &mut bytes)? > 0 {
            match (String::from_utf8_lossy(&bytes).trim_end(), &mut failure) {
                (DONE, None) => return Ok(()),
                (DONE, Some(message)) => return Err(Error::Failed(message.trim().to_owned())),
                (FAILURE, _) => failure = Some(String::new()),
                (line, Some(message)) => message.extend([line, "\n"]),
                (line, None) => hear(line),
            }
            bytes.clear();
        }
        let status = self.child.wait()?;
        let complaint = self.workspace.complaint().replace(&format!("{}/", self.workspace.folder.display()), "");
        Err(Error::Environment(format!("the reference compiler's program ended with {status}\n{complaint}")))
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
