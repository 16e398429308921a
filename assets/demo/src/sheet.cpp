#include "sheet.h"

#include "lexer.h"

namespace tally {

static Address address_of(const std::string &name) {
    cursor in = {name.c_str()};
    token cell = next_token(&in);
    if (cell.kind != TOKEN_CELL)
        throw Error("not a cell: " + name);
    return {cell.column, cell.row};
}

void Sheet::set(const std::string &name, const std::string &formula) {
    cells_[address_of(name)] = Cell{formula, false};
}

void Sheet::clear(const std::string &name) { cells_.erase(address_of(name)); }

Sheet::Cell *Sheet::find(Address address) {
    auto found = cells_.find(address);
    if (found == cells_.end())
        return nullptr;
    return &found->second;
}

double Sheet::compute(Cell &cell) {
    if (cell.visiting)
        throw Error("circular reference");
    cell.visiting = true;
    try {
        double result = evaluate(cell.formula, *this);
        cell.visiting = false;
        return result;
    } catch (const Error &) {
        cell.visiting = false;
        throw;
    }
}

double Sheet::value(const std::string &name) { return value(address_of(name)); }

// An empty cell counts as zero.
double Sheet::value(Address address) {
    Cell *cell = find(address);
    return cell ? compute(*cell) : 0;
}

// The filled cells of a rectangle, whichever corners name it.
std::vector<double> Sheet::values(Address from, Address to) {
    if (from.row > to.row)
        std::swap(from.row, to.row);
    if (from.column > to.column)
        std::swap(from.column, to.column);
    std::vector<double> found;
    for (int column = from.column; column <= to.column; column++) {
        for (int row = from.row; row <= to.row; row++) {
            Cell *cell = find({column, row});
            if (!cell->formula.empty())
                found.push_back(compute(*cell));
        }
    }
    return found;
}

}  // namespace tally
