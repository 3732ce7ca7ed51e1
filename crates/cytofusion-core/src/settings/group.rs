//! The groups in which settings are declared, and the commands that take them.

/// The commands that take different settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Run,
    Inspect,
    Import,
    Sql,
    Serve,
    Export,
    /// Also `activity`, `similar` and `evaluate`, which take their wells in the same way.
    Profiles,
    Curves,
    Sample,
    Train,
    Label,
    Score,
}

/// What some settings are about. Each group is a heading in the help.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    /// The options of one command.
    Own,
    /// Which rows and columns of the files are read, and what they mean.
    Input,
    /// What is in each well, and which wells are compared.
    Design,
    /// What is measured and corrected.
    Analysis,
    /// How profiles are made comparable.
    Profiles,
    /// How and where the work is done.
    Operation,
}

impl Group {
    /// The group's heading in the help; `None` for a command's own options, which come first.
    pub fn heading(self) -> Option<&'static str> {
        match self {
            Self::Own => None,
            Self::Input => Some("Input"),
            Self::Design => Some("Design"),
            Self::Analysis => Some("Analysis"),
            Self::Profiles => Some("Profiles"),
            Self::Operation => Some("Operation"),
        }
    }

    /// Whether `command` takes the settings of this group that do not name their own commands.
    pub fn acts_on(self, command: Command) -> bool {
        match self {
            Self::Own | Self::Input => true,
            Self::Design => command != Command::Import,
            Self::Analysis => command == Command::Run,
            Self::Profiles => command == Command::Profiles,
            Self::Operation => matches!(command, Command::Run | Command::Score),
        }
    }
}
