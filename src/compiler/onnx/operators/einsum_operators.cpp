// Einsum, lowered to transposes, sums and matrix products.

#include <algorithm>
#include <cctype>
#include <map>

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

/// Einsum's subscripts, one per axis. The axes under "..." get the character codes n, ..., 2, 1.
using Labels = std::string;

struct Term {
  ValueId value = 0;
  Labels labels;
};

bool has_label(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

Labels labels_in(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has_label(others, label); });
  return labels;
}

Labels labels_not_in(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has_label(others, label); });
  return labels;
}

Labels ellipsis_labels(std::int64_t count) {
  Labels labels;
  for (; count > 0; --count) {
    labels += static_cast<char>(count);
  }
  return labels;
}

Labels parse_labels(std::string_view text, const Labels& ellipsis) {
  const std::size_t dots = text.find("...");
  Labels labels(text);
  if (dots != Labels::npos) {
    labels.erase(dots, 3);
  }
  if (!std::ranges::all_of(labels,
                           [](unsigned char x) { return x < 128 && std::isalpha(x) != 0; })) {
    throw ModelError("its equation has '{}', where letters and one '...' are allowed", text);
  }
  return dots == Labels::npos ? labels : labels.insert(dots, ellipsis);
}

std::vector<Term> parse_terms(Call& call, std::string_view text) {
  if (std::ranges::count(text, ',') + 1 != call.input_count()) {
    throw ModelError("its equation does not have {} operands", call.input_count());
  }
  std::vector<Term> terms;
  for (const ValueId x : call.inputs()) {
    const std::string_view part = text.substr(0, text.find(','));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    terms.push_back({x, parse_labels(part, ellipsis_labels(call.rank(x) + 3 - std::ssize(part)))});
    if (std::ssize(terms.back().labels) != call.rank(x)) {
      throw ModelError("'{}' does not fit {}", part, to_string(call.shape(x)));
    }
  }
  return terms;
}

/// With no "->", the result is the ellipsis and then the unrepeated letters in alphabetical order.
Labels parse_result(std::optional<std::string_view> text, const Labels& all) {
  const Labels ellipsis = labels_in(ellipsis_labels(kMaxRank), all);
  if (text) {
    Labels result = parse_labels(*text, ellipsis);
    for (const char label : result) {
      if (!has_label(all, label) || std::ranges::count(result, label) > 1) {
        throw ModelError("its result's '{}' is repeated, or in no operand", label);
      }
    }
    return result;
  }
  Labels letters = labels_not_in(all, ellipsis);
  std::erase_if(letters, [&](char label) { return std::ranges::count(all, label) > 1; });
  std::ranges::sort(letters);
  return ellipsis + letters;
}

class Contraction {
 public:
  Contraction(Call& call, const std::vector<Term>& terms) : call_(call) {
    for (const Term& term : terms) {
      for (std::size_t axis = 0; axis < term.labels.size(); ++axis) {
        std::int64_t& extent = extents_.try_emplace(term.labels[axis], 1).first->second;
        extent = broadcast_shape({extent}, {call.shape(term.value)[axis]})[0];
      }
    }
  }

  /// Drops broadcast axes, takes diagonals of repeated labels, and sums unwanted labels.
  Term simplify(Term term, const Labels& wanted) {
    for (int axis = static_cast<int>(term.labels.size()); axis-- > 0;) {
      if (call_.shape(term.value)[axis] != extents_[term.labels[axis]]) {
        term = {call_.at(term.value, axis, 0), term.labels.erase(axis, 1)};
      }
    }
    for (const char label : Labels(term.labels)) {
      while (std::ranges::count(term.labels, label) > 1) {
        term = diagonal(term, label);
      }
    }
    op::Reduce sum{op::Reduce::Kind::kSum};
    for (const char label : labels_not_in(term.labels, wanted)) {
      sum.axes.push_back(static_cast<int>(term.labels.find(label)));
    }
    const Labels rest = labels_in(term.labels, wanted);
    return {
        sum.axes.empty() ? term.value : call_.reshape(call_.add(sum, {term.value}), shape_of(rest)),
        rest};
  }

  Term multiply(const Term& a, const Term& b, const Labels& wanted) {
    const Labels shared = labels_in(a.labels, b.labels);
    const Labels batch = labels_in(shared, wanted);
    const Labels summed = labels_not_in(shared, wanted);
    const Labels rows = labels_not_in(a.labels, shared);
    const Labels columns = labels_not_in(b.labels, shared);
    const ValueId left = as_matrices(a, batch, rows, summed);
    const ValueId right = as_matrices(b, batch, summed, columns);
    const ValueId product =
        summed.empty() ? call_.apply(Function::kMul, {left, right}) : call_.matmul(left, right);
    const Labels labels = batch + rows + columns;
    return {call_.reshape(product, shape_of(labels)), labels};
  }

  ValueId in_order(const Term& term, const Labels& labels) {
    std::vector<int> order;
    for (const char label : labels) {
      order.push_back(static_cast<int>(term.labels.find(label)));
    }
    return call_.transpose(term.value, order);
  }

 private:
  Shape shape_of(const Labels& labels) {
    Shape shape;
    for (const char label : labels) {
      shape.push_back(extents_[label]);
    }
    return shape;
  }

  Term diagonal(Term term, char label) {
    const int last = static_cast<int>(term.labels.size()) - 1;
    for (int moved = 0; moved < 2; ++moved) {
      const int axis = static_cast<int>(term.labels.find(label));
      term = {call_.move_axis(term.value, axis, last), term.labels.erase(axis, 1) + label};
    }
    term.labels.pop_back();
    const std::int64_t side = extents_[label];
    Shape flat = shape_of(term.labels);
    flat.back() *= side;
    return {call_.slice(call_.reshape(term.value, flat), {last - 1, 0, side, side + 1}),
            term.labels};
  }

  ValueId as_matrices(const Term& term, const Labels& batch, const Labels& rows,
                      const Labels& columns) {
    Shape shape = shape_of(batch);
    shape.insert(shape.end(), {element_count(shape_of(rows)), element_count(shape_of(columns))});
    return call_.reshape(in_order(term, batch + rows + columns), shape);
  }

  Call& call_;
  std::map<char, std::int64_t> extents_;
};

Labels joined_labels(std::span<const Term> terms) {
  Labels labels;
  for (const Term& term : terms) {
    labels += term.labels;
  }
  return labels;
}

Outputs einsum(Call& call) {
  constexpr int kMaxOperands = 64;
  if (call.input_count() > kMaxOperands) {
    throw ModelError("it has {} operands; the limit is {}", call.input_count(), kMaxOperands);
  }
  std::string equation = call.find<std::string>("equation").value_or("");
  std::erase(equation, ' ');
  const std::string_view text = equation;
  const std::size_t arrow = text.find("->");
  const std::vector<Term> terms = parse_terms(call, text.substr(0, arrow));
  const Labels result =
      parse_result(arrow == Labels::npos ? std::nullopt : std::optional(text.substr(arrow + 2)),
                   joined_labels(terms));

  // Contracts from left to right, and sums over each label as soon as no later term has it.
  Contraction contraction(call, terms);
  Term product = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    const Labels later = result + joined_labels(std::span(terms).subspan(i + 1));
    const Term next = contraction.simplify(terms[i], later + product.labels);
    product = contraction.simplify(product, later + next.labels);
    product =
        contraction.multiply(product, contraction.simplify(next, later + product.labels), later);
  }
  return {contraction.in_order(contraction.simplify(product, result), result)};
}

constexpr Operator kEinsumOperators[] = {
    {"Einsum", einsum},
};

}  // namespace

std::span<const Operator> einsum_operators() { return kEinsumOperators; }

}  // namespace framejet::onnx
