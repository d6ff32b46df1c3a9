// A small font of capitals, digits and punctuation, drawn for this project. Pure functions.
#pragma once

namespace sightd {

constexpr int kGlyphWidth = 5;
constexpr int kGlyphHeight = 7;

// True where a character has ink. Small letters look as capitals, and unknown ones as a box.
bool glyph_has_ink(char character, int x, int y);

}  // namespace sightd
