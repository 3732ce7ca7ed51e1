//! The words that settings of [`Config`](crate::Config) take.

crate::choices! {
    /// The wells that give the cutoffs, and that hits differ from.
    pub enum ReferenceWells {
        /// The negative controls
        Controls = "controls",
        /// The wells that are no kind of control, on the assumption that most are inactive
        Samples = "samples",
    }
}

crate::choices! {
    /// The wells to which the enrichment prior is fitted.
    pub enum PriorFrom {
        /// All wells
        Screen = "screen",
        /// The negative controls
        Controls = "controls",
        /// The wells of each plate, for that plate
        Plate = "plate",
    }
}

crate::choices! {
    /// The part of a file's path that names its plate, whatever its columns say.
    pub enum PlateFrom {
        /// The file's name
        File = "file",
        /// The name of the folder that holds it
        Folder = "folder",
        /// As much of the path as tells it from the others
        Path = "path",
    }
}

crate::choices! {
    /// How the command line writes its messages.
    pub enum LogFormat {
        /// For people
        Text = "text",
        /// An object on each line
        Json = "json",
    }
}
