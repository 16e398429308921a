#include <algorithm>
#include <cmath>

#include "sheet.h"

namespace tally {
namespace {

template <class Combine>
double fold(const std::vector<double> &values, Combine combine) {
    double result = values.front();
    for (size_t i = 1; i < values.size(); i++)
        result = combine(result, values[i]);
    return result;
}

double sum(const std::vector<double> &values) {
    return fold(values, [](double a, double b) { return a + b; });
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    size_t middle = values.size() / 2;
    if (values.size() % 2 == 1)
        return values[middle];
    return (values[middle] + values[middle + 1]) / 2;
}

double round_to(double value, double places) {
    double scale = std::pow(10, places);
    return std::round(value * scale) / scale;
}

}  // namespace

double call(const std::string &function, std::vector<double> arguments) {
    if (function == "COUNT")
        return arguments.size();
    if (arguments.empty())
        throw Error(function + " needs an argument");
    if (function == "SUM")
        return sum(arguments);
    if (function == "AVERAGE")
        return sum(arguments) / arguments.size();
    if (function == "MEDIAN")
        return median(arguments);
    if (function == "MIN")
        return fold(arguments, [](double a, double b) { return std::min(a, b); });
    if (function == "MAX")
        return fold(arguments, [](double a, double b) { return std::max(a, b); });
    if (function == "ROUND")
        return round_to(arguments[0], arguments.size() > 1 ? arguments[1] : 0);
    throw Error("unknown function " + function);
}

}  // namespace tally
