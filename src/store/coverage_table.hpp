#pragma once

// The changes to the table `coverage`. EventWriter's methods say what they mean.

#include "store/coverage.hpp"
#include "store/database.hpp"

namespace framejet::store {

void insert_stretch(Database& database, const Coverage& stretch, UtcTime now);
void extend_stretch(Database& database, const Coverage& stretch);
void cut_stretch(Database& database, const CoveredPart& part);

}  // namespace framejet::store
