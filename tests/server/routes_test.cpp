#include <gmock/gmock.h>

#include "server/client.hpp"
#include "server/fake_run.hpp"

namespace framejet::test {
namespace {

TEST(Routes, MatchWholeMethodsAndListThoseThatAreAllowed) {
  FakeSite site;
  site.run.add("gate");
  EXPECT_EQ(fetch(site.port(), "DEL /sources/gate").status, 405);
  EXPECT_EQ(site.run.status().sources.size(), 1);
  EXPECT_THAT(fetch(site.port(), "PUT /sources").head,
              testing::HasSubstr("Allow: GET, HEAD, POST\r\n"));
  const Reply head = fetch(site.port(), "HEAD /sources", "Connection: close\r\n");
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(head.body, "");
}

}  // namespace
}  // namespace framejet::test
