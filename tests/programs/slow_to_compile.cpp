// Not run but compiled: instantiating std::regex keeps a compiler deep in its own recursion.
#include <regex>
#include <string>

bool is_number(const std::string &text)
{
    return std::regex_match(text, std::regex("[0-9]+"));
}
