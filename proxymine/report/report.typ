// Typesets the tree that pdf.py sends as JSON. Its strings are only ever placed as text: nothing here evaluates one.
#let report = json(bytes(sys.inputs.report))
#let (ink, grey) = (rgb("#1c3557"), luma(80))
#let tones = (red: rgb("#9b1c1c"), amber: rgb("#a86a00"), plain: luma(110))

#set document(title: report.title + ": " + report.subtitle, date: none)
#set text(font: report.font, size: 10.5pt, lang: "en", region: "gb", hyphenate: false, ligatures: false)
#set par(leading: 0.55em, spacing: 0.85em)
#set list(spacing: 0.7em)
#set page(paper: report.paper, margin: (x: 20mm, top: 19mm, bottom: 21mm), footer: context {
  set text(size: 8.5pt, fill: grey)
  grid(columns: (1fr, auto), gutter: 1em, report.footer, [Page #counter(page).display("1 of 1", both: true)])
})
#show heading: set text(fill: ink)
#show heading.where(level: 1): set text(size: 14pt)
#show heading.where(level: 1): set block(above: 1.7em, below: 0.8em)
#show outline.entry.where(level: 1): set block(above: 0.8em)

// A word too long for its line would run off the page, so it is given places to break. They add no character.
#let wrapping(words, longest) = {
  if words.len() < longest { return words }
  let done = 0
  for word in words.matches(regex("[^\\s-]{" + str(longest) + ",}")) {
    words.slice(done, word.start)
    word.text.clusters().chunks(4).map(chunk => [#chunk.join()]).join(h(0.01pt))
    done = word.end
  }
  words.slice(done)
}

#let tone(node) = if node.class == "" { "plain" } else { node.class }
#let plain(node) = if type(node) == str { node } else { node.parts.map(plain).join() + "" }
#let children(node, tag) = node.parts.filter(child => child.tag == tag)

#let badge(span) = box(
  stroke: 0.6pt + tones.at(tone(span)),
  fill: (red: tones.red, amber: rgb("#fdf0d0"), plain: none).at(tone(span)),
  inset: (x: 0.3em),
  outset: (y: 0.22em),
  text(size: 0.76em, weight: "bold", fill: if span.class == "red" { white } else { black }, upper(plain(span))),
)

#let inline(span, longest: 30) = {
  if type(span) == str { return wrapping(span, longest) }
  if span.tag == "mark" { return badge(span) + h(0.2em) }
  let words = [#span.parts.map(inline.with(longest: longest)).join()]
  if span.tag == "strong" { return strong(words) }
  if span.tag == "code" { return text(font: "DejaVu Sans Mono", size: 0.78em, words) }
  if span.tag == "a" { return link(label(span.href.slice(1)), text(fill: ink, words)) }
  words
}

#let caption(words) = block(sticky: true, below: 0.6em, text(size: 0.9em, weight: "bold", inline(words)))
#let note(words) = text(size: 0.86em, fill: grey, inline(words))

#let row(node) = node.parts.enumerate().map(((place, cell)) => table.cell(breakable: not node.short, {
  if place == 0 and "id" in node [#metadata(none)#label(node.id)]
  let words = inline(cell, longest: 16)
  if node.class == "total" { strong(words) } else if node.class == "detail" { emph(words) } else { words }
}))

#let tabulated(node) = {
  let (header, rows) = (children(node, "thead").first().parts, children(node, "tr"))
  let numbers = header.map(title => title.class == "number")
  block(breakable: not node.short or rows.len() > 12, above: 1.1em, below: 1.1em, {
    for words in children(node, "caption") { caption(words) }
    block(below: 0.6em, text(size: 9pt, table(
      columns: node.widths.map(width => width * 1fr),
      align: numbers.map(number => if number { right } else { left }),
      inset: (x, _) => (x: 4pt, y: 3.6pt, left: if x > 0 and numbers.at(x - 1) and not numbers.at(x) { 9pt } else { 4pt }),
      stroke: (_, y) => (top: if y < 2 { 0.7pt } else { 0.3pt + luma(170) }, bottom: 0.7pt),
      table.header(..header.map(words => table.cell(align: bottom, strong(inline(words, longest: 16))))),
      ..rows.map(row).flatten(),
    )))
    for words in children(node, "tfoot") { if plain(words) != "" { block(note(words)) } }
  })
}

#let typeset(node, level: 1) = {
  if node.tag == "p" {
    par(if node.class == "note" { note(node) } else { inline(node) })
  } else if node.tag == "h3" {
    show heading: set text(size: 10.5pt, fill: black)
    show heading: set block(above: 1.3em, below: 0.7em)
    heading(level: level, outlined: false, inline(node))
  } else if node.tag == "ul" {
    list(..node.parts.map(inline))
  } else if node.tag == "dl" {
    grid(columns: (9.6em, 1fr), column-gutter: 0.8em, row-gutter: 0.7em, ..node.parts.chunks(2).map(((name, value)) => (
      text(weight: "bold", fill: grey, inline(name, longest: 16)), inline(value),
    )).flatten())
  } else if node.tag == "aside" {
    let bar = if node.class == "red" { 3.5pt } else { 1.5pt } + tones.at(tone(node))
    block(width: 100%, inset: (x: 0.8em, y: 0.65em), fill: luma(244), stroke: (left: bar), inline(node))
  } else if node.tag == "figure" {
    block(breakable: false, above: 1.1em, below: 1.1em, {
      caption(node.parts.first())
      picture(node)
    })
  } else if node.tag == "table" {
    tabulated(node)
  } else if node.tag == "section" {
    if node.class == "new-page" { pagebreak(weak: true) }
    let (compact, (title, ..blocks)) = (node.class == "compact", node.parts)
    let name = if "label" in node { node.label + "\u{2003}" } + inline(title)
    let body = {
      show heading.where(level: 2): set text(size: if compact { 10pt } else { 12pt })
      [#heading(level: level, outlined: not compact, name)#label(node.id)]
      for child in blocks { typeset(child, level: level + 1) }
    }
    if compact { block(breakable: not node.short, above: 1.7em, text(size: 9pt, body)) } else { body }
  } else { panic("unknown block", node.tag) }
}

// Page one is budgeted to fit. Should wide lettering defeat the estimate, the type shrinks and the page still holds.
#layout(room => {
  let front(size) = block(width: room.width, {
    set text(size: size)
    block(below: 0.8em, text(size: 21pt, fill: ink, weight: "bold", title(text(size: 21pt, report.title))))
    block(width: 100%, inset: (bottom: 0.7em), stroke: (bottom: 2pt + ink), text(fill: grey, inline(report.subtitle)))
    for node in report.front { typeset(node) }
  })
  let sizes = (10.5pt, 10pt, 9.5pt, 9pt, 8pt, 7pt)
  let size = sizes.find(size => measure(front(size)).height <= room.height)
  front(if size == none { sizes.last() } else { size })
})
#pagebreak(weak: true)
#outline(title: "Contents", indent: 1.4em)
#for section in report.sections { typeset(section) }
