//! Opening a file of text: its settings from the manifest and the user, and its header.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use jiff::tz::TimeZone;
use sqarrow_formats::text::csv::markers;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::{self as format, Escaping, Record, RecordReader, Records};
use sqarrow_formats::{ReadAt, Sequential};

use super::Listed;
use super::csv::{Watch, header};
use super::text::{self, Nulls};
use crate::state::manifest::Manifest;
use crate::{Error, Format, Result, TextInput, TextLayout};

/// How the values of one file are written.
#[derive(Clone)]
pub struct TextOptions {
    pub layout: TextLayout,
    pub parsing: Parsing,
    /// Present if sqarrow wrote the file.
    pub manifest: Option<Arc<Manifest>>,
    /// Whether the bytes were converted, so that U+FFFD marks what could not be.
    pub is_transcoded: bool,
    pub skipped_lines: u64,
    /// Whether the layout is known, and not just assumed.
    pub is_certain: bool,
    /// Whether the user has said how NULL is written.
    pub has_given_null: bool,
    /// Whether it has flags that could describe it, unlike a lookup.
    pub has_flags: bool,
    /// Whether it is CSV whose escape nobody has named.
    pub has_open_escape: bool,
    /// Whether tabs were found between its fields, as the databases' own tools write them.
    pub may_be_dump: bool,
    keeps_blank_lines: bool,
    /// Whether the user has said that an empty field is NULL, so that a row of them is a row.
    has_given_empty_null: bool,
}

/// What a row such as `,,` is: a spreadsheet's empty row, or a library's row of NULLs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EmptyRows {
    Data,
    Padding,
    Unclear,
    /// They are padding below the last row of data, as the file has a spreadsheet's layout.
    UnclearAmongRows,
}

pub struct TextFile {
    reader: RecordReader<Box<dyn Read + Send>>,
    pub options: TextOptions,
    /// The names in the header of CSV, and the header as it stands.
    pub header: Option<(Vec<String>, Vec<u8>)>,
    pub header_line: u64,
    /// Whether the first line of CSV ends so.
    pub has_crlf: bool,
    /// Present for another program's CSV, whose layout is worked out.
    pub watch: Option<Watch>,
    /// Records that have been read and not yet handed out. The first run starts at the first record of data.
    first: Option<Records>,
    /// Whether a record has shown that the file has more than one column.
    has_columns: bool,
    /// The first blank line that was passed over, and the line of the last record that was not.
    first_blank: Option<u64>,
    last_record: u64,
    empty_rows: EmptyRows,
    /// The separators of a whole row, and the first row of only those that was passed over.
    separators: usize,
    first_empty_row: Option<u64>,
}

impl TextFile {
    /// `csv_by_name` takes a file named `.csv` for CSV, where no flag could say so.
    pub fn open(
        listed: &Listed,
        bytes: Arc<dyn ReadAt>,
        input: &TextInput,
        zone: &TimeZone,
        csv_by_name: bool,
    ) -> Result<Self> {
        Self::open_watched(listed, bytes, input, zone, csv_by_name, None)
    }

    /// With a `watch`, what `input` leaves unsaid about CSV is worked out.
    pub fn open_watched(
        listed: &Listed,
        bytes: Arc<dyn ReadAt>,
        input: &TextInput,
        zone: &TimeZone,
        csv_by_name: bool,
        watch: Option<Watch>,
    ) -> Result<Self> {
        let name = listed.location.name().to_lowercase();
        let codec = format::codec_of(&name);
        let is_csv = input.csv || (csv_by_name && format::without_suffix(&name).ends_with(".csv"));
        // A file that someone put beside ours is not described by their manifest.
        let describes_it = |manifest: &Arc<Manifest>| {
            let is_listed = manifest.files.binary_search_by(|file| file.path.as_str().cmp(&listed.in_table)).is_ok();
            manifest.text.as_ref().is_some_and(|layout| is_listed || (layout.csv == is_csv && !is_csv))
        };
        let manifest = listed.manifest.clone().filter(describes_it);
        let watch = watch.filter(|_| is_csv && manifest.is_none());
        let mut options = TextOptions::new(manifest, listed.entry().is_some(), input, zone, is_csv)?;
        let plain = format::decompress(codec, Sequential::new(bytes, 0)).map_err(sqarrow_formats::Error::from)?;
        let (plain, is_transcoded) = decode(plain, input, watch.is_some())?;
        options.is_transcoded = is_transcoded;
        let mut reader = RecordReader::new(plain, &options.layout, options.manifest.is_some());
        if listed.entry().is_some() {
            reader = reader.with_max_record_bytes(format::MAX_WRITTEN_RECORD_BYTES);
        }
        reader.skip_lines(input.skip_lines)?;
        if options.manifest.is_none() {
            let is_named = Format::of_file_name(&name) == Some(Format::JsonLines) && input.field_terminator.is_none();
            text::refuse_json(reader.peek()?, &options.layout, is_named)?;
        }
        if let Some(watch) = &watch {
            options.find_header(&mut reader, input, watch)?;
        }
        let mut file = Self {
            reader,
            options,
            header: None,
            header_line: 0,
            has_crlf: false,
            watch,
            first: None,
            has_columns: false,
            first_blank: None,
            last_record: 0,
            empty_rows: EmptyRows::Data,
            separators: 0,
            first_empty_row: None,
        };
        let mut first = file.read_run()?;
        if let Some(run) = first.as_mut().filter(|_| file.options.layout.csv) {
            file.read_header(run)?;
        }
        file.first = first;
        if file.first.as_ref().is_some_and(|run| run.records.is_empty()) {
            file.first = file.read_run()?;
        }
        Ok(file)
    }

    fn read_header(&mut self, run: &mut Records) -> Result<()> {
        let record = run.records.remove(0);
        if record.field_count() > sqarrow_formats::MAX_COLUMNS {
            return Err(sqarrow_formats::Error::TooManyColumns.into());
        }
        // A survey reports on the encoding together with all else.
        if !self.watch.as_ref().is_some_and(|watch| watch.is_survey) || run.source(&record).contains(&0) {
            text::check_header_encoding(run, &record)?;
        }
        let mut names = text::header(run, &record, &self.options.layout, self.watch.is_some())?;
        self.has_crlf = run.text().split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"));
        if let Some(watch) = &mut self.watch {
            let (target, layout) = (&watch.inference.target, &self.options.layout);
            let is_of_spreadsheet = layout.field_terminator != ','
                || self.has_crlf
                || record.line > 1
                || names.len() < record.field_count();
            let mut columns = header::match_names(&names, &target.names).into_iter().flatten();
            let needs_value = columns.any(|column| target.not_null.contains(&target.names[column]));
            self.separators = record.field_count().saturating_sub(1);
            self.empty_rows = match (target.has_flags, is_of_spreadsheet) {
                _ if self.options.has_given_empty_null || self.separators == 0 => EmptyRows::Data,
                _ if needs_value && layout.null_string.is_empty() => EmptyRows::Padding,
                (true, true) => EmptyRows::UnclearAmongRows,
                (true, false) => EmptyRows::Unclear,
                (false, true) => EmptyRows::Padding,
                (false, false) => EmptyRows::Data,
            };
            watch.leave_out_unnamed(&mut names, record.line, run);
            watch.remove_unnamed(run)?;
        }
        (self.header, self.header_line) = (Some((names, run.source(&record).to_vec())), record.line);
        Ok(())
    }

    /// For each name of the header, the table's column that it stands for though it is written otherwise.
    pub fn column_names(&self) -> Vec<Option<String>> {
        let names = self.header.as_ref().map_or(&[][..], |(names, _)| names);
        let columns = self.watch.as_ref().map_or(&[][..], |watch| &watch.inference.target.names);
        header::match_names(names, columns).into_iter().map(|column| Some(columns[column?].clone())).collect()
    }

    /// Its options, and its header's bytes.
    pub fn as_it_stands(&self) -> (TextOptions, Option<Vec<u8>>) {
        (self.options.clone(), self.header.clone().map(|(_, source)| source))
    }

    /// The first record of data, before any run is taken.
    pub fn peek(&self) -> Option<(&Records, &Record)> {
        self.first.as_ref().and_then(|run| Some((run, run.records.first()?)))
    }

    pub fn next_run(&mut self) -> Result<Option<Records>> {
        let mut next = self.read_run()?;
        while let Some(run) = next.as_mut().filter(|_| self.empty_rows != EmptyRows::Data) {
            self.remove_empty_rows(run)?;
            if !run.records.is_empty() {
                break;
            }
            next = self.read_run()?;
        }
        // Around the rows of CSV, blank lines are padding.
        let is_among_rows = |&line: &u64| !self.options.layout.csv || line < self.last_record;
        match self.first_blank.filter(|_| !self.has_columns && self.last_record > 0).filter(is_among_rows) {
            Some(line) => Err(Error::at_line(
                line,
                "it is blank, which in a file of one column may be a value, NULL or nothing",
                "remove the blank lines; or in an export pass [[input-null-string]] '' for NULL, or another marker for an empty string",
            )),
            None => Ok(next),
        }
    }

    fn remove_empty_rows(&mut self, run: &mut Records) -> Result<()> {
        let (mut records, mut last_row) = (std::mem::take(&mut run.records), 0);
        records.retain(|record| {
            let source = run.source(record);
            let is_empty = text::is_only_separators(source, &self.options.layout);
            if !is_empty {
                last_row = record.line;
            } else if source.iter().filter(|&&byte| byte != b' ').count() >= self.separators {
                self.first_empty_row.get_or_insert(record.line);
            }
            !is_empty
        });
        run.records = records;
        let is_unclear = |&line: &u64| match self.empty_rows {
            EmptyRows::Unclear => true,
            EmptyRows::UnclearAmongRows => line < last_row,
            EmptyRows::Data | EmptyRows::Padding => false,
        };
        match self.first_empty_row.filter(is_unclear) {
            Some(line) => Err(Error::at_line(
                line,
                "all its fields are empty, so it may be a row of NULLs, or a spreadsheet's empty row",
                "pass [[input-null-non-string]] '' to load such rows, or else remove them",
            )),
            None => Ok(()),
        }
    }

    fn read_run(&mut self) -> Result<Option<Records>> {
        let mut next = self.first.take();
        while next.as_ref().is_none_or(|run| run.records.is_empty()) {
            let run = match &mut self.watch {
                Some(watch) => watch.next_records(&mut self.reader, &mut self.options)?,
                None => self.reader.next_records()?,
            };
            let Some(run) = run else { return Ok(None) };
            let run = next.insert(self.without_blanks(run));
            self.watch.iter().try_for_each(|watch| watch.remove_unnamed(run))?;
        }
        Ok(next)
    }

    fn without_blanks(&mut self, mut run: Records) -> Records {
        let TextOptions { layout, manifest, keeps_blank_lines, has_given_null, .. } = &self.options;
        if *keeps_blank_lines {
            return run;
        }
        let mut records = std::mem::take(&mut run.records);
        let has_fields = |record: &Record| {
            record.field_count() > 1
                || (record.line == 1 && text::other_separator(run.source(record), layout.field_terminator).is_some())
        };
        self.has_columns = self.has_columns || manifest.is_some() || records.iter().any(has_fields);
        records.retain(|record| {
            let is_above_header = layout.csv && self.last_record == 0;
            let is_blank = text::is_blank(&run, record, is_above_header && manifest.is_none() && self.has_columns);
            if !is_blank || (*has_given_null && !self.has_columns && !is_above_header) {
                self.last_record = record.line;
                return true;
            }
            self.first_blank = self.first_blank.or(Some(record.line).filter(|_| !is_above_header));
            false
        });
        run.records = records;
        run
    }
}

impl TextOptions {
    fn new(
        manifest: Option<Arc<Manifest>>,
        is_listed: bool,
        input: &TextInput,
        zone: &TimeZone,
        is_csv: bool,
    ) -> Result<Self> {
        let recorded = manifest.as_ref().and_then(|manifest| manifest.text.clone());
        // Sqoop or Hive may have put the file there, and they write no such quotes.
        let is_stranger = !is_listed && recorded.as_ref().is_some_and(|layout| layout.rfc_4180_quotes);
        let recorded = recorded.map(|layout| if is_stranger { layout.without_quotes() } else { layout });
        let is_headerless_csv = input.quote_escape.is_some() && !is_csv && recorded.is_none();
        let mut layout = recorded.unwrap_or_else(|| if is_csv { TextLayout::csv() } else { TextLayout::default() });
        if is_headerless_csv {
            layout = TextLayout::lossless();
            (layout.null_string, layout.null_non_string) = (String::new(), String::new());
        }
        if input.quote_escape == Some('\\') {
            layout = layout.with_backslash_in_quotes();
        }
        layout.field_terminator = input.field_terminator.unwrap_or(layout.field_terminator);
        layout.line_terminator = input.line_terminator.unwrap_or(layout.line_terminator);
        layout.enclose = input.enclose.or(layout.enclose);
        layout.escape = input.escape.or(layout.escape);
        layout.null_string = input.null_string.clone().unwrap_or(layout.null_string);
        layout.null_non_string = input.null_non_string.clone().unwrap_or(layout.null_non_string);
        let parsing = Parsing {
            zone: manifest.as_deref().map_or(Ok(zone.clone()), Manifest::zone)?,
            date_formats: input.date_formats.clone(),
            decimal_separator: input.decimal_separator.unwrap_or('.'),
            booleans: [layout.false_string.clone(), layout.true_string.clone()],
            non_finite: manifest.is_some(),
            trims: layout.csv,
            base64: layout.hive,
        };
        // In our own files a blank line is the one value of a table with one column.
        let keeps_blank_lines = match &manifest {
            Some(manifest) => manifest.columns.len() == 1,
            None => input.allow_short_rows && !layout.csv,
        };
        Ok(Self {
            is_certain: layout.csv || is_headerless_csv || (manifest.is_some() && !is_stranger),
            layout,
            parsing,
            manifest,
            is_transcoded: input.encoding.is_some(),
            skipped_lines: input.skip_lines,
            has_given_null: input.null_string.is_some() || input.null_non_string.is_some(),
            has_flags: true,
            has_open_escape: false,
            may_be_dump: false,
            keeps_blank_lines,
            has_given_empty_null: [&input.null_string, &input.null_non_string]
                .iter()
                .any(|it| it.as_deref() == Some("")),
        })
    }

    /// Finds the separator of another program's CSV, and passes over what is above its header.
    fn find_header(&mut self, reader: &mut RecordReader<impl Read>, input: &TextInput, watch: &Watch) -> Result<()> {
        let target = &watch.inference.target;
        let search = header::Search::new(reader.peek()?, &self.layout, input.field_terminator);
        let found = search.find(&target.names, input.skip_lines)?;
        self.layout.spaced = input.field_terminator.is_none() && search.is_spaced(found);
        self.layout.field_terminator = found.separator;
        if input.escape == Some('\\') {
            self.layout.escaping = Escaping::Letters;
        }
        self.has_flags = target.has_flags;
        self.has_open_escape = input.escape.is_none() && input.quote_escape.is_none();
        self.may_be_dump = input.field_terminator.is_none() && found.separator == '\t';
        reader.set_layout(&self.layout);
        Ok(reader.skip_lines(input.skip_lines + found.lines_above as u64)?)
    }

    /// The first field that may be NULL as a database's own tool writes it, unless the user has named the marker.
    pub fn null_marker<'a>(&self, run: &'a Records) -> Option<(&'a Record, &'static str)> {
        (!self.has_given_null && (self.has_flags || self.may_be_dump)).then(|| markers::null(run, self.may_be_dump))?
    }

    /// In what may be a dump, the first record with a backslash, and whether all of them could be its escapes.
    pub fn letter_escapes<'a>(&self, run: &'a Records) -> Option<(&'a Record, bool)> {
        (self.may_be_dump && self.layout.escape.is_none()).then(|| markers::letter_escapes(run))?
    }

    pub fn nulls(&self, is_string: bool, is_binary: bool) -> Nulls<'_> {
        let empty_is_value = is_string || (is_binary && (self.manifest.is_some() || self.layout.csv));
        Nulls { layout: &self.layout, is_string, empty_is_value, is_transcoded: self.is_transcoded }
    }
}

/// The bytes in UTF-8, and whether they were converted. A byte-order mark overrules a named encoding.
fn decode(bytes: Box<dyn Read + Send>, input: &TextInput, follows_mark: bool) -> Result<(Box<dyn Read + Send>, bool)> {
    let by_label = |label: &String| {
        encoding_rs::Encoding::for_label_no_replacement(label.replace("latin-", "latin").as_bytes()).ok_or_else(|| {
            Error::new(format!("there is no encoding `{label}`"), "use a name such as windows-1252, utf-16 or gbk")
        })
    };
    let (named, mut bytes) = (input.encoding.as_ref().map(by_label).transpose()?, BufReader::new(bytes));
    let is_utf_16 =
        matches!(bytes.fill_buf().map_err(sqarrow_formats::Error::from)?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if named.is_none() && is_utf_16 && !follows_mark {
        return Err(Error::data(
            "it is UTF-16, and not UTF-8",
            "save it as UTF-8, or in an export pass [[input-encoding]] utf-16",
        ));
    }
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    // Bytes that are not UTF-8 must stay as they are, to be reported.
    decoder.encoding(named).bom_override(true).utf8_passthru(named.is_none());
    Ok((Box::new(decoder.build(bytes)), named.is_some() || is_utf_16))
}
