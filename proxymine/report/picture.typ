// A chart with its labels. It goes in front of report.typ, or is set alone for a Word document.
#let picture(figure) = layout(room => block(width: room.width, {
  let (_, node, description) = figure.parts
  image(bytes(node.svg), format: "svg", width: 100%, alt: description.parts.join() + "")
  for mark in node.labels {
    let words = text(size: mark.size * room.width, top-edge: "baseline", mark.text)
    place(top + left, dx: mark.x * room.width - mark.shift * measure(words).width, dy: mark.y * room.width, words)
  }
}))
