// A chart with its labels. It goes in front of report.typ, or is set alone for a Word document.
#let picture(node) = layout(room => block(width: room.width, {
  image(bytes(node.svg), format: "svg", width: 100%, alt: node.alternative)
  for mark in node.labels {
    let words = text(size: mark.size * room.width, top-edge: "baseline", mark.text)
    place(top + left, dx: mark.x * room.width - mark.shift * measure(words).width, dy: mark.y * room.width, words)
  }
}))
